# Times glmnet's lasso path on a stored case. Arguments: its folder, the threshold, repeats, budget, family.
# Writes the coefficients into the folder and prints the median seconds. A binomial path has an intercept,
# which follows the coefficients. For a Cox path y is the times, with minus signs on the censored ones.

suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
threshold <- as.numeric(arguments[2])
family <- arguments[5]
has_intercept <- family == "binomial"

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
if (family == "cox") y <- survival::Surv(abs(y), y > 0)
alphas <- read_part("alphas")

# Version 5 moved the limits into `control`.
limits <- list(thresh = threshold, maxit = 1e7)
if ("control" %in% names(formals(glmnet))) limits <- list(control = limits)
# Version 5 also gained Efron's ties. A Cox model has no intercept to switch off.
options <- if (family != "cox") list(intercept = has_intercept) else if ("cox.ties" %in% names(formals(glmnet))) list(cox.ties = "breslow")
solve_path <- function(lambda) {
  do.call(glmnet, c(list(quote(x), quote(y), family, lambda = lambda, standardize = FALSE), options, limits))
}

invisible(solve_path(alphas[1:2]))
seconds <- c()
while (length(seconds) == 0 || (length(seconds) < as.numeric(arguments[3]) && sum(seconds) < as.numeric(arguments[4]))) {
  start <- Sys.time()  # system.time counts whole milliseconds.
  fit <- solve_path(alphas)
  seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
}

# A path that stopped early keeps its last solution, and the gap then shows it.
coefs <- rbind(as.matrix(fit$beta), if (has_intercept) fit$a0)[, pmin(seq_along(alphas), ncol(fit$beta))]
writeBin(as.vector(coefs), file.path(folder, "coefs"))
cat(median(seconds), "\n")
