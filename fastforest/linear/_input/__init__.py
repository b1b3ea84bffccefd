"""What a user gives a linear model: parameters, a table, penalty factors and bounds."""
