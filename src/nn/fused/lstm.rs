//! The recurrence of an LSTM, with every sequence of the batch taking each step together.

use super::buffer::Buffer;
use super::matmul::matmul;
use super::tape::Fused;
use super::value::Value;
use super::view::{View, ViewMut};
use crate::nn::{Packing, Param};
use crate::system::simd::{add_to, sigmoid, tanh, vectorised};

/// For each step, the sequences still running and the row that each reads.
fn schedule(packing: &Packing, reverse: bool) -> Vec<Vec<(usize, usize)>> {
    let running = |time| packing.rows_at(time, reverse).enumerate().filter_map(|(i, row)| Some((i, row?))).collect();
    (0..packing.longest()).map(running).collect()
}

pub fn lstm(engine: &mut Fused, inputs: &Value, recurrent: Param, packing: &Packing, reverse: bool) -> Value {
    let (width, size, sequences) = (inputs.cols, inputs.cols / 4, packing.sequences());
    let steps = schedule(packing, reverse);
    let at = move |row: usize, cols: usize| row * cols..(row + 1) * cols;

    // By row: the output, the gates after their activations, and the state that the step started from.
    let [mut y, mut hidden_before, mut cell_before] = [(); 3].map(|()| Buffer::stale(packing.rows() * size));
    let mut gates = Buffer::copy_of(&inputs.data);
    // By sequence.
    let [mut hidden, mut cell] = [(); 2].map(|()| Buffer::zeros(sequences * size));
    let mut product = Buffer::stale(sequences * width);
    for step in &steps {
        let weight = engine.store[recurrent].matrix().transposed();
        matmul(ViewMut::new(&mut product, width), false, View::new(&hidden, size), weight);
        vectorised!(for &(sequence, row) in step {
            let (h, c, g) =
                (&mut hidden[at(sequence, size)], &mut cell[at(sequence, size)], &mut gates[at(row, width)]);
            hidden_before[at(row, size)].copy_from_slice(h);
            cell_before[at(row, size)].copy_from_slice(c);
            add_to(g, &product[at(sequence, width)]);
            for (gate, values) in g.chunks_exact_mut(size).enumerate() {
                for x in values {
                    *x = if gate == 2 { tanh(*x) } else { sigmoid(*x) };
                }
            }
            for j in 0..size {
                c[j] = g[size + j] * c[j] + g[j] * g[2 * size + j];
                h[j] = g[3 * size + j] * tanh(c[j]);
            }
            y[at(row, size)].copy_from_slice(h);
        });
    }

    let input_gradient = inputs.gradient.clone();
    engine.record(y, size, move |dy, store| {
        let [mut d_hidden, mut d_cell] = [(); 2].map(|()| Buffer::zeros(sequences * size));
        let (mut d_gates, mut d_product) = (Buffer::stale(gates.len()), Buffer::zeros(sequences * width));
        for step in steps.iter().rev() {
            vectorised!(for &(sequence, row) in step {
                let (g, before, dy) = (&gates[at(row, width)], &cell_before[at(row, size)], &dy[at(row, size)]);
                let (dh, dc) = (&d_hidden[at(sequence, size)], &mut d_cell[at(sequence, size)]);
                let dg = &mut d_product[at(sequence, width)];
                for j in 0..size {
                    let (input, forget, fresh, output) = (g[j], g[size + j], g[2 * size + j], g[3 * size + j]);
                    let (squashed, dh) = (tanh(forget * before[j] + input * fresh), dh[j] + dy[j]);
                    let d_state = dc[j] + dh * output * (1.0 - squashed * squashed);
                    dg[j] = d_state * fresh * input * (1.0 - input);
                    dg[size + j] = d_state * before[j] * forget * (1.0 - forget);
                    dg[2 * size + j] = d_state * input * (1.0 - fresh * fresh);
                    dg[3 * size + j] = dh * squashed * output * (1.0 - output);
                    dc[j] = d_state * forget;
                }
                d_gates[at(row, width)].copy_from_slice(dg);
            });
            matmul(ViewMut::new(&mut d_hidden, size), false, View::new(&d_product, width), store[recurrent].matrix());
        }
        let (left, right) = (View::new(&d_gates, width).transposed(), View::new(&hidden_before, size));
        matmul(ViewMut::new(store[recurrent].gradient(), size), true, left, right);
        input_gradient.add(d_gates);
    })
}
