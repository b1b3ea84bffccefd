# ranger at its defaults. Arguments: a folder of CSV files, whether to classify, trees, threads, each fold's seed.
# Prints a line of predictions for each fold's held-out rows.

arguments <- commandArgs(trailingOnly = TRUE)
read <- function(part) read.csv(file.path(arguments[1], paste0(part, ".csv")), colClasses = "numeric")
trees <- as.integer(arguments[3])
jobs <- as.integer(arguments[4])
seeds <- as.integer(arguments[-(1:4)])

x <- read("X")
y <- read("y")$y
folds <- read("folds")
if (as.logical(arguments[2])) y <- factor(y)

for (fold in seq_along(seeds)) {
  held_out <- folds[[fold]] == 1
  model <- ranger::ranger(
    x = x[!held_out, , drop = FALSE], y = y[!held_out], num.trees = trees, oob.error = FALSE,
    num.threads = jobs, seed = seeds[fold], verbose = FALSE
  )
  found <- predict(model, x[held_out, , drop = FALSE], num.threads = jobs, seed = seeds[fold], verbose = FALSE)
  cat(as.character(found$predictions), "\n")
}
