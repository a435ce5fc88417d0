// Sphinx's own scores, except that the manual's pages come before the API reference. Every
// estimator has much the same methods, so a common word would otherwise list those first.
var Scorer = {
  score: ([page, , , , score]) => (page.startsWith("api/") ? score : score + 100),
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
