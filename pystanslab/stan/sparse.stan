// A sparse matrix times x. Its entries are `value`, in the columns `column`, padded with zeros so
// that rows of like length form a rectangle: runs[b] is one's number of rows and their length.
// place[i] says where row i then stands, after a first place that is kept for empty rows.
vector sparse_times(vector value, array[] int column, array[,] int runs, array[] int place,
                    vector x) {
  vector[rows(value)] terms = value .* x[column];
  vector[1 + sum(runs[ : , 1])] totals;
  totals[1] = 0;
  int filled = 1;
  int used = 0;
  for (b in 1 : size(runs)) {
    int n = runs[b, 1];
    int width = runs[b, 2];
    totals[filled + 1 : filled + n]
      = to_matrix(terms[used + 1 : used + n * width], n, width) * rep_vector(1, width);
    filled += n;
    used += n * width;
  }
  return totals[place];
}
