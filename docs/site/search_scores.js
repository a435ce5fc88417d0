// Sphinx's own scores, except that pages for look-up come last unless a heading matches. They name
// almost everything, so a common word would otherwise list them before the page that explains it.
const LOOK_UP = /^(api\/|architecture|benchmarks|changelog|migrating|model-file|published)/;

var Scorer = {
  score: ([page, , , , score, , kind]) =>
    LOOK_UP.test(page) && kind !== "title" ? score : score + 100,
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
