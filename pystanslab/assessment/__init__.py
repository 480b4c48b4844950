"""What a result depends on, and whether its models fit."""
