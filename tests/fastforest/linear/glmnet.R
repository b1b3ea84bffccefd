# glmnet's coefficients at a tight threshold. Arguments: a folder of CSV files, the family and the L1 share.

suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
part <- function(name) as.matrix(read.csv(file.path(arguments[1], name), header = FALSE))
family <- arguments[2]
columns <- part("columns")

limits <- list(thresh = 1e-22, maxit = 1e8)
if ("control" %in% names(formals(glmnet))) limits <- list(control = c(limits, epsnr = 1e-12, mxitnr = 1000))
fit <- do.call(glmnet, c(limits, list(
  part("X"), drop(part("y")), family,
  weights = drop(part("weights")), offset = if (family == "poisson") drop(part("offset")),
  alpha = as.numeric(arguments[3]), lambda = drop(part("alphas")),
  penalty.factor = columns[, 1], lower.limits = columns[, 2], upper.limits = columns[, 3]
)))
betas <- if (family == "multinomial") fit$beta else list(fit$beta)
cat(sprintf("%.17g", unlist(lapply(betas, function(beta) t(as.matrix(beta))))))
