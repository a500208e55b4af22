"""From what the ledger says to what a run builds, skips and refuses."""
