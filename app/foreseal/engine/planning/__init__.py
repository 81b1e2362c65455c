"""Before a plan is registered: whether it can be evaluated, and its chance of success. No outcome is read here."""
