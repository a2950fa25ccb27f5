//! Linear layers.

use std::rc::Rc;

use super::activation::activate;
use super::buffer::Buffer;
use super::cores::{PART, share, strip_width};
use super::store::Store;
use super::tape::Fused;
use super::value::Value;
use super::view::{View, ViewMut};
use crate::nn::{Activation, Linear, Param};
use crate::system::simd::{add_to, vectorised};

/// The layer's weight, with a row for each input.
fn weight_of(store: &Store, layer: Linear) -> View<'_> {
    let stored = store[layer.weight].matrix();
    if layer.inputs_first { stored } else { stored.transposed() }
}

pub fn linear(engine: &mut Fused, x: &Value, layer: Linear, activation: Activation) -> Value {
    let weight = weight_of(&engine.store, layer);
    let outputs = weight.cols;
    let mut y = Buffer::stale(x.rows() * outputs);
    let product = engine.product;
    product(ViewMut::new(&mut y, outputs), false, View::new(&x.data, x.cols), weight);

    let has_activation = activation != Activation::Identity;
    let mut slopes = Buffer::stale(if has_activation && engine.training() { y.len() } else { 0 });
    match layer.bias {
        Some(bias) => activate(activation, &mut y, engine.store[bias].values(), &mut slopes),
        None if has_activation => activate(activation, &mut y, &Buffer::zeros(outputs), &mut slopes),
        None => {}
    }

    let (input, inputs, input_gradient) = (Rc::clone(&x.data), x.cols, x.gradient.clone());
    engine.record(y, outputs, move |mut dy, store| {
        share(dy.chunks_mut(PART).zip(slopes.chunks(PART)), |(dy, slopes)| {
            vectorised!(for (dy, slope) in dy.iter_mut().zip(slopes) {
                *dy *= slope;
            });
        });
        if let Some(bias) = layer.bias {
            add_rows(store[bias].gradient(), &dy);
        }
        let (x, dy) = (View::new(&input, inputs), View::new(&dy, outputs));
        let (left, right) = if layer.inputs_first { (x, dy) } else { (dy, x) };
        product(ViewMut::new(store[layer.weight].gradient(), right.cols), true, left.transposed(), right);
        let weight = weight_of(store, layer).transposed();
        input_gradient.write_with(|dx, add| product(ViewMut::new(dx, inputs), add, dy, weight));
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
    let (cols, width) = (total.len(), strip_width(rows.len(), total.len()));
    share(total.chunks_mut(width).enumerate(), |(strip, total)| {
        vectorised!(for row in rows.chunks_exact(cols) {
            add_to(total, &row[strip * width..]);
        });
    });
}
