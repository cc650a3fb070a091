"""The teaching MDP: what a teacher sees of a student, and what it is paid."""
