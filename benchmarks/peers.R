# Times one job of peers.py: Rscript peers.R JOB.json RESULT.json
paths <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::read_json(paths[1])
data <- read.csv(job$data, stringsAsFactors = TRUE)
for (name in job$factors) data[[name]] <- factor(data[[name]])

timed <- function(call) {
  start <- proc.time()
  value <- call
  list(value = value, seconds = (proc.time() - start)[["elapsed"]])
}

compile <- function(model) {
  priors <- lapply(model$priors, function(p) {
    brms::set_prior(p[[1]], class = p[[2]], coef = p[[3]], group = p[[4]])
  })
  brms::brm(as.formula(model$formula), data, family = model$family, prior = do.call(c, priors),
            save_pars = brms::save_pars(all = TRUE), chains = 0, file = model$cache)
}

log_ml <- function(compiled, draws, seed) {
  fit <- update(compiled, newdata = data, chains = 4, warmup = 1000, iter = 1000 + draws / 4, seed = seed,
                refresh = 0, recompile = FALSE)
  brms::bridge_sampler(fit, silent = TRUE)$logml
}

peers <- list(
  brms = function() {
    compiled <- lapply(job$models, compile)
    function(seed) diff(sapply(compiled, log_ml, job$draws, seed))
  },
  BayesFactor = function() {
    loadNamespace("BayesFactor")
    function(seed) {
      set.seed(seed)
      sapply(job$formulas, function(formula) {
        BayesFactor::lmBF(as.formula(formula), data, whichRandom = unlist(job$factors),
                          progress = FALSE)@bayesFactor$bf
      })
    }
  },
  lme4 = function() {
    loadNamespace("lme4")
    function(seed) {
      formula <- as.formula(job$formula)
      fit <- if (job$family == "gaussian") lme4::lmer(formula, data, REML = FALSE)
             else lme4::glmer(formula, data, family = job$family)
      as.numeric(logLik(fit))
    }
  }
)

run <- peers[[job$peer]]()
runs <- lapply(seq_len(job$repeats), function(seed) timed(run(seed)))
jsonlite::write_json(runs, paths[2], auto_unbox = TRUE, digits = NA)
