"""The blind review of a plan: the rows that it would analyse, its checks, and who has looked at its patients."""
