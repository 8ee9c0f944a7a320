"""Plans moves: strategies propose, and one planner checks landings and budgets."""
