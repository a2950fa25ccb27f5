//! Linear layers.

use std::rc::Rc;

use super::activation::activate;
use super::matmul::{View, matmul, steady_matmul};
use super::simd::{add_to, vectorised};
use super::{Buffer, Fused, Store, Value};
use crate::nn::{Activation, Linear, Param};

/// The layer's weight as inputs by outputs.
fn weight_of(store: &Store, layer: Linear) -> View<'_> {
    let stored = store[layer.weight].matrix();
    if layer.inputs_first { stored } else { stored.transposed() }
}

pub fn linear(engine: &mut Fused, x: &Value, layer: Linear, activation: Activation) -> Value {
    let weight = weight_of(&engine.store, layer);
    let outputs = weight.cols;
    let mut y = Buffer::stale(x.rows() * outputs);
    let product = if engine.steady { steady_matmul } else { matmul };
    product(&mut y, outputs, false, View::new(&x.data, x.cols), weight);

    let curved = activation != Activation::Identity;
    let mut slopes = Buffer::stale(if curved && engine.training() { y.len() } else { 0 });
    match layer.bias {
        Some(bias) => activate(activation, &mut y, engine.store[bias].values(), &mut slopes),
        None if curved => activate(activation, &mut y, &Buffer::zeros(outputs), &mut slopes),
        None => {}
    }

    let (input, inputs, input_gradient) = (Rc::clone(&x.data), x.cols, x.gradient.clone());
    engine.record(y, outputs, move |mut dy, store| {
        vectorised!(for (dy, slope) in dy.iter_mut().zip(slopes.iter()) {
            *dy *= slope;
        });
        if let Some(bias) = layer.bias {
            add_rows(store[bias].gradient(), &dy);
        }
        let (x, dy) = (View::new(&input, inputs), View::new(&dy, outputs));
        let (left, right) = if layer.inputs_first { (x, dy) } else { (dy, x) };
        matmul(store[layer.weight].gradient(), right.cols, true, left.transposed(), right);
        input_gradient.write_with(|dx, add| matmul(dx, inputs, add, dy, weight_of(store, layer).transposed()));
    })
}

pub fn shift(engine: &mut Fused, x: &Value, bias: Param) -> Value {
    let mut y = Buffer::copy_of(&x.data);
    activate(Activation::Identity, &mut y, engine.store[bias].values(), &mut []);
    let input_gradient = x.gradient.clone();
    engine.record(y, x.cols, move |dy, store| {
        add_rows(store[bias].gradient(), &dy);
        input_gradient.add(dy);
    })
}

fn add_rows(total: &mut [f32], rows: &[f32]) {
    vectorised!(for row in rows.chunks_exact(total.len()) {
        add_to(total, row);
    });
}
