"""What the ledger says of each asset."""
