"""What a unit test will run, as far as that can be worked out without a warehouse."""
