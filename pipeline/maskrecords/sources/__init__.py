"""What every format shares: listing a source, matching its files, and making samples of them."""
