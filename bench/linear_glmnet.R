# Times glmnet's lasso path on a stored case. Arguments: its folder, the threshold, repeats, budget.
# Writes the coefficients into the folder and prints the median seconds.

suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
threshold <- as.numeric(arguments[2])

read_part <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}

shape <- read_part("shape")
x <- if (file.exists(file.path(folder, "rows"))) {
  sparseMatrix(i = read_part("rows"), p = read_part("starts"), x = read_part("values"), dims = shape, index1 = FALSE)
} else {
  matrix(read_part("values"), shape[1])
}
y <- read_part("y")
alphas <- read_part("alphas")

# Version 5 moved the limits into `control`.
limits <- list(thresh = threshold, maxit = 1e7)
if ("control" %in% names(formals(glmnet))) limits <- list(control = limits)
solve_path <- function(lambda) {
  do.call(glmnet, c(list(quote(x), quote(y), lambda = lambda, standardize = FALSE, intercept = FALSE), limits))
}

invisible(solve_path(alphas[1:2]))
seconds <- c()
while (length(seconds) == 0 || (length(seconds) < as.numeric(arguments[3]) && sum(seconds) < as.numeric(arguments[4]))) {
  seconds <- c(seconds, system.time(fit <- solve_path(alphas))[["elapsed"]])
}

# A path that stopped early keeps its last solution, and the gap then shows it.
coefs <- as.matrix(fit$beta)[, pmin(seq_along(alphas), ncol(fit$beta))]
writeBin(as.vector(coefs), file.path(folder, "coefs"))
cat(median(seconds), "\n")
