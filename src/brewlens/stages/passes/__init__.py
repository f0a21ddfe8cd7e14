"""The stages that need torch. `stages.torch_stages` describes them."""
