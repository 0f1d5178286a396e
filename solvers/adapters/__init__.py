"""Other people's ILP solvers: HiGHS, CBC and Gurobi."""
