# Measures ranger on a stored table. Arguments: the table's folder, then name=value pairs.
# Prints lines of the form "result NAME VALUE ...".

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
task <- lapply(sub(".*=", "", arguments[-1]), type.convert, as.is = TRUE)
names(task) <- sub("=.*", "", arguments[-1])

# The values of a version 1 .npy file of int32, float32 or float64.
read_npy <- function(part) {
  path <- file.path(folder, paste0(part, ".npy"))
  source <- file(path, "rb")
  on.exit(close(source))
  readBin(source, "raw", 8)
  header <- rawToChar(readBin(source, "raw", readBin(source, "integer", size = 2, endian = "little")))
  size <- if (grepl("f8'", header)) 8 else 4
  readBin(source, if (grepl("i4'", header)) "integer" else "double", file.size(path) / size, size)
}

read_matrix <- function(part) {
  values <- read_npy(part)
  values[is.nan(values)] <- NA
  matrix(values, ncol = task$columns, byrow = TRUE, dimnames = list(NULL, paste0("x", 1:task$columns)))
}

now <- function() as.numeric(Sys.time())
say <- function(name, values) cat("result", name, sprintf("%.17g", values), "\n")

median_seconds <- function(action, calls, budget) {
  seconds <- c()
  while (length(seconds) < calls && sum(seconds) < budget) {
    start <- now()
    action()
    seconds <- c(seconds, now() - start)
  }
  median(seconds)
}

status_bytes <- function(field) {
  1024 * as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
}

# The resident bytes, or NULL where the high-water mark cannot be reset.
reset_peak <- function() {
  tryCatch({
    cat("5", file = "/proc/self/clear_refs")
    status_bytes("VmRSS")
  }, error = function(e) NULL, warning = function(w) NULL)
}

x <- read_matrix("X")
y <- read_npy("y")
x_test <- read_matrix("X_test")
y_test <- read_npy("y_test")
classify <- is.integer(y)
if (classify) y <- factor(y)

fit <- function(x, y, trees, seed) {
  ranger::ranger(
    x = x, y = y, num.trees = trees, mtry = task$max_features, min.node.size = 1,
    max.depth = task$max_depth, replace = as.logical(task$bootstrap), sample.fraction = 1,
    splitrule = if (as.logical(task$random_cuts)) "extratrees", respect.unordered.factors = "ignore",
    importance = task$importance, oob.error = task$importance != "none",
    num.threads = task$jobs, seed = seed, verbose = FALSE
  )
}

predicted <- function(model, x, jobs) predict(model, x, num.threads = jobs, verbose = FALSE)$predictions

test_error <- function(model) {
  prediction <- predicted(model, x_test, task$jobs)
  if (classify) mean(as.character(prediction) != y_test) else sqrt(mean((prediction - y_test)^2))
}

describe <- function(model) {
  row <- x_test[1, , drop = FALSE]
  batch <- function() predicted(model, x_test, task$jobs)
  say("predict_seconds", median_seconds(batch, task$batch_calls, task$batch_seconds))
  one_row <- function() predicted(model, row, 1)
  say("one_row_seconds", median_seconds(one_row, task$one_row_calls, task$one_row_seconds))
  say("model_bytes", length(serialize(model$forest, NULL, xdr = FALSE)))
  say("leaves", sum(sapply(model$forest$child.nodeIDs, function(children) sum(children[[1]] == 0))))
}

first <- seq_len(min(task$warm_up_rows, length(y)))
invisible(suppressWarnings(fit(x[first, , drop = FALSE], y[first], task$jobs, 1)))

fits_seconds <- errors <- c()
began <- now()
for (seed in seq_len(task$repeats)) {
  model <- NULL
  gc()
  resident <- reset_peak()
  start <- now()
  model <- fit(x, y, task$trees, seed)
  fits_seconds <- c(fits_seconds, now() - start)
  if (seed == 1 && !is.null(resident)) {
    peak <- status_bytes("VmHWM")
    say("peak_bytes", max(0, peak - resident))
    say("process_peak_bytes", peak)
  }
  if (as.logical(task$predict)) {
    errors <- c(errors, test_error(model))
    if (seed == 1) describe(model)
  }
  if (now() - began >= task$budget) break
}
say("fits_seconds", fits_seconds)
say("errors", errors)
