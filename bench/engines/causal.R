# Causal forests of grf, at its defaults. Arguments: a folder, then the numbers named below.
# Table i is train-i.csv (columns, treatment, outcome), with test-i.csv. Prints a line for each: seconds, CPU seconds,
# bytes, the average effect, its error, the p-value of the calibration test, the test rows' effects, and their errors.

arguments <- commandArgs(trailingOnly = TRUE)
numbers <- as.list(as.numeric(arguments[-1]))
names(numbers) <- c("tables", "trees", "jobs")
read <- function(part, i) as.matrix(read.csv(file.path(arguments[1], sprintf("%s-%d.csv", part, i)), header = FALSE))
suppressPackageStartupMessages(library(grf))

for (i in seq_len(numbers$tables) - 1) {
  train <- read("train", i)
  last <- ncol(train)
  spent <- system.time(forest <- causal_forest(
    train[, 1:(last - 2)], train[, last], train[, last - 1], num.trees = numbers$trees, num.threads = numbers$jobs,
    seed = i + 1
  ), gcFirst = FALSE)
  found <- predict(forest, read("test", i), estimate.variance = TRUE, num.threads = numbers$jobs)
  figures <- c(
    spent[["elapsed"]], spent[["user.self"]] + spent[["sys.self"]], length(serialize(forest, NULL)),
    suppressWarnings(average_treatment_effect(forest)), test_calibration(forest)[2, 4]
  )
  cat(sprintf("%.17g", c(figures, found$predictions, sqrt(found$variance.estimates))), "\n")
}
