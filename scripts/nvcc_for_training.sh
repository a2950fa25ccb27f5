#!/usr/bin/env bash
# nvcc, except that it compiles candle's kernels for quantised models as empty files. They take most of a CUDA build's
# time, and augstudy never calls them. Use it as: NVCC=$PWD/scripts/nvcc_for_training.sh cargo build --features cuda
set -euo pipefail

arguments=()
for argument; do
    case ${argument##*/} in
    moe_*.cu | mmq_*.cu | mmvq_*.cu | quantized.cu)
        empty=$OUT_DIR/empty/${argument##*/}
        mkdir -p "$OUT_DIR/empty"
        : >"$empty"
        arguments+=("$empty")
        ;;
    *) arguments+=("$argument") ;;
    esac
done
exec nvcc "${arguments[@]}"
