// From a linear predictor to a rough estimate of it. Counts that are all zero (side -1) or all
// successes (side 1) fit ever better beyond that estimate, so they never pull it back.
vector needed_move(vector from, vector estimate, vector side) {
  return estimate - from - side .* fmin(side .* (estimate - from), 0);
}
