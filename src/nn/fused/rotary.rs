//! Rotary positions (Su et al. 2021).

use std::rc::Rc;

use super::buffer::Buffer;
use super::cores::{share, whole_rows};
use super::tape::Fused;
use super::value::Value;
use crate::system::simd::vectorised;

pub fn rotate(engine: &mut Fused, x: &Value, angles: &Value) -> Value {
    let (cols, head_size, angles) = (x.cols, angles.cols, Rc::clone(&angles.data));
    let mut y = Buffer::copy_of(&x.data);
    turn(&mut y, cols, &angles, head_size, 1.0);
    let input_gradient = x.gradient.clone();
    // The gradient of a rotation is the opposite rotation.
    engine.record(y, cols, move |mut dy, _| {
        turn(&mut dy, cols, &angles, head_size, -1.0);
        input_gradient.add(dy);
    })
}

/// Rotates the queries and the keys in `data`. `direction` is 1 or -1.
fn turn(data: &mut [f32], cols: usize, angles: &[f32], head_size: usize, direction: f32) {
    let part = whole_rows(cols);
    share(data.chunks_mut(part).zip(angles.chunks(part / cols * head_size)), |(data, angles)| {
        vectorised!(for (row, angles) in data.chunks_exact_mut(cols).zip(angles.chunks_exact(head_size)) {
            let (cosines, sines) = angles.split_at(head_size / 2);
            for head in row[..cols / 3 * 2].chunks_exact_mut(head_size) {
                let (first, second) = head.split_at_mut(head_size / 2);
                for ((a, b), (cos, sin)) in first.iter_mut().zip(second).zip(cosines.iter().zip(sines)) {
                    let sin = sin * direction;
                    (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
                }
            }
        });
    });
}
