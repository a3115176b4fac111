"""The loop on a virtual clock, and what is built on that.

- One run: `simulate`. One intent of it, varied and watched: `exercise`, `episode`, `audit`, `oracle`, `environment/`.
- Learning: `training`, `evaluation`, `distill/`, `modelfile`; and judging a model, `hindsight` and `promotion`.
- Many runs: `runner`, with `cluster` and `resuming`. Their results: `statistics`, `plots`, `tables`.
- `cmape reproduce`: `study` and `studies/`, which share `mistaken`, `navigation` and `optimum`.
- Other commands: `routing/`, `admission`, `replay/`.
"""
