# A survival forest of ranger or grf. Arguments: the engine, a folder of CSV files, then the numbers named below.
# Prints a line each for: the fits' seconds, the prediction's seconds, bytes, leaves, and the held-out rows' risks.

arguments <- commandArgs(trailingOnly = TRUE)
numbers <- as.list(as.numeric(arguments[-(1:2)]))
names(numbers) <- c("trees", "max_features", "min_leaf", "jobs", "repeats", "budget")
read <- function(part) as.matrix(read.csv(file.path(arguments[2], paste0(part, ".csv")), header = FALSE))

engines <- with(numbers, list(
  ranger = list(
    fit = function(x, y, trees) ranger::ranger(
      x = x, y = cbind(time = y[, 2], status = y[, 1]), num.trees = trees, mtry = max_features,
      min.node.size = 2 * min_leaf - 1, min.bucket = min_leaf, oob.error = FALSE, num.threads = jobs, seed = 1,
      verbose = FALSE
    ),
    risks = function(model, x) rowSums(predict(model, x, num.threads = jobs, verbose = FALSE)$chf),
    leaves = function(model) sum(sapply(model$forest$child.nodeIDs, function(tree) sum(tree[[1]] == 0)))
  ),
  grf = list(
    fit = function(x, y, trees) grf::survival_forest(
      x, y[, 2], y[, 1], num.trees = trees, mtry = max_features, min.node.size = 2 * min_leaf - 1,
      sample.fraction = 0.632, honesty = FALSE, alpha = 0, fast.logrank = FALSE, prediction.type = "Nelson-Aalen",
      compute.oob.predictions = FALSE, num.threads = jobs, seed = 1
    ),
    risks = function(model, x) -rowSums(log(predict(model, x, num.threads = jobs)$predictions)),
    leaves = function(model) sum(sapply(model[["_leaf_samples"]], function(tree) sum(lengths(tree) > 0)))
  )
))
engine <- engines[[arguments[1]]]
since <- function(start) as.numeric(Sys.time() - start, units = "secs")

x <- read("X")
y <- read("y")
held_out <- read("X_test")
first <- head(order(-y[, 1]), 50)
invisible(engine$risks(engine$fit(x[first, ], y[first, ], 2), x[first, ])) # Loads the package.

fits <- c()
while (length(fits) == 0 || (length(fits) < numbers$repeats && sum(fits) < numbers$budget)) {
  start <- Sys.time()
  model <- engine$fit(x, y, numbers$trees)
  fits <- c(fits, since(start))
}
start <- Sys.time()
risks <- engine$risks(model, held_out)
for (line in list(fits, since(start), length(serialize(model, NULL)), engine$leaves(model), risks)) {
  cat(sprintf("%.17g", line), "\n")
}
