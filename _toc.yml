format: jb-book
root: chapters/index
parts:
  - caption: Start here
    chapters:
      - file: chapters/primer
  - caption: "Part I. Paper A: variational Bayes"
    chapters:
      - file: chapters/variational_bayes/introduction
      - file: chapters/variational_bayes/learning
      - file: chapters/variational_bayes/theory
      - file: chapters/variational_bayes/experiments
      - file: chapters/variational_bayes/discussion
      - file: chapters/variational_bayes/conclusion
  - caption: "Part II. Paper B: covariate shift"
    chapters:
      - file: chapters/covariate_shift/introduction
      - file: chapters/covariate_shift/non_regular
      - file: chapters/covariate_shift/without_shift
      - file: chapters/covariate_shift/with_shift
      - file: chapters/covariate_shift/experiments
      - file: chapters/covariate_shift/tanh
  - caption: Part III. Singular learning theory
    chapters:
      - file: chapters/theory/regular
      - file: chapters/theory/resolution
      - file: chapters/theory/equations_of_state
      - file: chapters/theory/estimating
  - caption: Part IV. Our extensions
    chapters:
      - file: chapters/extensions/transition_limit
      - file: chapters/extensions/finite_sample
      - file: chapters/extensions/exact_bayes
      - file: chapters/extensions/shift_limit
      - file: chapters/extensions/shift_finite_sample
  - caption: To close
    chapters:
      - file: chapters/closing
  - caption: Guide
    chapters:
      - file: chapters/guide/install
      - file: chapters/guide/own_data
      - file: chapters/guide/own_model
      - file: chapters/guide/own_shift
      - file: chapters/guide/fit_command
      - file: chapters/guide/rerunning
  - caption: Appendix
    chapters:
      - file: chapters/appendix/conventions
      - file: chapters/appendix/sampler
      - file: chapters/appendix/coefficient
      - file: chapters/appendix/published
      - file: chapters/appendix/proofs
      - file: chapters/appendix/default_mixture
      - file: chapters/appendix/glossary
      - file: chapters/appendix/notation
      - file: chapters/appendix/departures
      - file: chapters/appendix/performance
      - file: chapters/appendix/api
        sections:
          - file: chapters/appendix/api/mixtures
          - file: chapters/appendix/api/models
          - file: chapters/appendix/api/experiments
          - file: chapters/appendix/api/findings
          - file: chapters/appendix/api/known
          - file: chapters/appendix/api/extending
      - file: chapters/appendix/provenance
      - file: chapters/appendix/references
