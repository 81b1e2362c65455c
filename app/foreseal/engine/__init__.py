"""From a plan and its tables to results, criteria and claims."""
