#!/bin/sh
# Makes results/distilbert-errors. $1 is a data folder with the RobustQA course's files.
set -eu
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
answers=$scratch/distilbert.json
set -- "$1"/robustqa/oodomain_val/*
augstudy predict "$@" --model distilbert/distilbert-base-cased-distilled-squad -o "$answers"
augstudy score "$@" --predictions "$answers" --name distilbert-errors --replace --note "These are the poster's 382 out-of-domain \
validation questions, answered by the published distilbert-base-cased-distilled-squad. It was trained on SQuAD alone, where the poster's \
DistilBERT models were also trained on NewsQA and Natural Questions."
