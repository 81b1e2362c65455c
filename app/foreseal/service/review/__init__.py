"""What can be known about a plan while blind: its rows, its checks, and who has looked at its patients."""
