"""Where a decoder keeps its blocks and sites, and how we borrow them."""
