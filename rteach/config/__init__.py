"""What a user can ask for, and the plan that a request resolves to."""
