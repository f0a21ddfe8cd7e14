"""The page for browsing single samples."""
