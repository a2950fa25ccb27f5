//! Logistic and ridge regression, by coordinate ascent on the dual (Shalev-Shwartz and Zhang 2013).
//!
//! It minimises half the squared norm of the weights, plus each row's loss times that row's `cost`. The bias is not
//! penalised. That is scikit-learn's objective, with `C` times a row's sample weight as its cost.
//!
//! The weights are always the sum of each row's features times its cost and its error. A step takes one row, and finds the
//! outputs at which that row's error agrees with the weights that it gives. Texts have many features and share few of them,
//! so a few dozen passes are enough.

use crate::stats::random::Stream;
use crate::system::error::Result;
use crate::system::simd::{dot, exp, sigmoid, sum, sum_pairs, vectorised};
use crate::system::stop::Stop;

/// The solution is reached once no row's outputs are further than this from those that its error was worked out for.
const TOLERANCE: f32 = 1e-3;
/// Rounding could keep a problem with a huge cost from ever reaching that.
const MOST_PASSES: usize = 2000;
/// A Newton step that moves the outputs apart by no more than this always lowers a logistic loss.
const SAFE_STEP: f32 = 1.5;
const MOST_NEWTON_STEPS: usize = 40;
/// During a pass the bias acts as a feature whose square is this share of a row's mean squared norm.
const BIAS_SHARE: f32 = 0.25;
const LANES: usize = 8;

/// The features of one row that are not zero, as pairs of a column and its value.
pub type Features = Vec<(u32, f32)>;

/// How outputs become predictions, which also decides the loss.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Softmax,
    Sigmoid,
    Identity,
}

pub struct Problem<'a> {
    pub rows: Vec<&'a Features>,
    pub costs: Vec<f32>,
    pub columns: usize,
    /// For each row, the right prediction for each output. No class or label may be absent from all rows.
    pub targets: Vec<Vec<f32>>,
    pub link: Link,
}

pub struct Weights {
    /// For each column, a weight for each output, in blocks that are filled up with zeros.
    matrix: Vec<[f32; LANES]>,
    pub bias: Vec<f32>,
}

impl Link {
    #[inline(always)]
    pub fn apply(self, outputs: &[f32], predicted: &mut [f32]) {
        let both = predicted.iter_mut().zip(outputs);
        match self {
            Self::Identity => both.for_each(|(own, &output)| *own = output),
            Self::Sigmoid => both.for_each(|(own, &output)| *own = sigmoid(output)),
            Self::Softmax => {
                let highest = outputs.iter().fold(f32::MIN, |most, &own| if own > most { own } else { most });
                both.for_each(|(own, &output)| *own = exp(output - highest));
                let share = sum(predicted).recip();
                predicted.iter_mut().for_each(|own| *own *= share);
            }
        }
    }

    /// Turns the `residual` of `outputs + stiffness * predicted` into a Newton step. Gives whether that step was short, so
    /// that no other is needed.
    #[inline(always)]
    fn newton_step(self, residual: &mut [f32], predicted: &[f32], stiffness: f32) -> bool {
        match self {
            Self::Identity => residual.iter_mut().for_each(|own| *own /= 1.0 + stiffness),
            Self::Sigmoid => residual.iter_mut().zip(predicted).for_each(|(own, p)| {
                *own = (*own / (1.0 + stiffness * p * (1.0 - p))).clamp(-SAFE_STEP, SAFE_STEP);
            }),
            Self::Softmax => {
                // The Hessian is a diagonal matrix less one of rank one, which has an inverse in closed form.
                residual.iter_mut().zip(predicted).for_each(|(own, p)| *own /= 1.0 + stiffness * p);
                let rest = sum_pairs(predicted, predicted, |p, _| p / (1.0 + stiffness * p));
                let shared = stiffness * dot(predicted, residual) / rest;
                residual.iter_mut().zip(predicted).for_each(|(own, p)| *own += shared * p / (1.0 + stiffness * p));
                let shrink = (SAFE_STEP / 2.0 / largest(residual)).min(1.0);
                residual.iter_mut().for_each(|own| *own *= shrink);
            }
        }
        self == Self::Identity || largest(residual) < 0.1
    }
}

/// The largest magnitude. The bits of positive numbers are in the numbers' order, and comparing them vectorises.
#[inline(always)]
fn largest(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |most, own| most.max(own.abs().to_bits())))
}

impl Weights {
    /// `matrix` has a weight for each output, column after column.
    pub fn new(matrix: &[f32], bias: Vec<f32>) -> Self {
        let block = |own: &[f32]| std::array::from_fn(|lane| own.get(lane).copied().unwrap_or(0.0));
        Self { matrix: matrix.chunks(bias.len()).flat_map(|column| column.chunks(LANES).map(block)).collect(), bias }
    }

    pub fn columns(&self) -> impl Iterator<Item = &[f32]> {
        self.matrix.chunks(self.blocks()).map(|column| &column.as_flattened()[..self.bias.len()])
    }

    fn blocks(&self) -> usize {
        self.bias.len().div_ceil(LANES)
    }

    pub fn outputs(&self, row: &Features) -> Vec<f32> {
        let mut sums = vec![[0.0; LANES]; self.blocks()];
        vectorised!(self.multiply(row, &mut sums));
        sums.as_flattened().iter().zip(&self.bias).map(|(sum, bias)| sum + bias).collect()
    }

    #[inline(always)]
    fn multiply(&self, row: &Features, sums: &mut [[f32; LANES]]) {
        if let [only] = sums {
            // A sum that is not in a slice stays in a register.
            let mut sum = [0.0; LANES];
            row.iter().for_each(|&(column, value)| add(&mut sum, &self.matrix[column as usize], value));
            return *only = sum;
        }
        sums.fill([0.0; LANES]);
        for &(column, value) in row {
            let weights = &self.matrix[column as usize * sums.len()..][..sums.len()];
            sums.iter_mut().zip(weights).for_each(|(sum, weights)| add(sum, weights, value));
        }
    }

    #[inline(always)]
    fn update(&mut self, row: &Features, change: &[[f32; LANES]]) {
        if let [only] = *change {
            return row.iter().for_each(|&(column, value)| add(&mut self.matrix[column as usize], &only, value));
        }
        for &(column, value) in row {
            let weights = &mut self.matrix[column as usize * change.len()..][..change.len()];
            weights.iter_mut().zip(change).for_each(|(weights, change)| add(weights, change, value));
        }
    }
}

#[inline(always)]
fn add(total: &mut [f32; LANES], part: &[f32; LANES], scale: f32) {
    *total = std::array::from_fn(|lane| part[lane].mul_add(scale, total[lane]));
}

/// What the solver keeps of one row.
struct Dual {
    /// The outputs that its error was worked out for, and the prediction at those.
    outputs: Vec<f32>,
    predicted: Vec<f32>,
    /// How far its own outputs move when its error changes by one.
    stiffness: f32,
}

impl Problem<'_> {
    /// The bias that is best without any feature.
    fn prior(&self) -> Vec<f32> {
        let total: f32 = self.costs.iter().sum();
        let output = |nth: usize| {
            let mean = self.targets.iter().zip(&self.costs).map(|(own, cost)| own[nth] * cost).sum::<f32>() / total;
            match self.link {
                Link::Softmax => mean.ln(),
                Link::Sigmoid => (mean / (1.0 - mean)).ln(),
                Link::Identity => mean,
            }
        };
        (0..self.targets[0].len()).map(output).collect()
    }

    pub fn solve(&self, stop: &Stop) -> Result<Weights> {
        let (count, prior) = (self.targets[0].len(), self.prior());
        let mut weights = Weights { matrix: vec![[0.0; LANES]; self.columns * count.div_ceil(LANES)], bias: prior };
        let norms = Vec::from_iter(self.rows.iter().map(|row| row.iter().map(|(_, own)| own * own).sum::<f32>()));
        let pull = BIAS_SHARE * (sum(&norms) / norms.len() as f32).max(1e-3);
        let start = |((target, cost), norm): ((&Vec<f32>, &f32), &f32)| Dual {
            outputs: Vec::new(),
            predicted: target.clone(),
            stiffness: cost * (norm + pull),
        };
        let mut duals: Vec<Dual> = self.targets.iter().zip(&self.costs).zip(&norms).map(start).collect();
        // The sum of the rows' errors times their costs. It is zero once the bias is right.
        let mut imbalance = vec![0.0; count];
        let (mut order, mut rng) = (Vec::from_iter(0..duals.len()), Stream::new(0).rng());

        for _ in 0..MOST_PASSES {
            stop.check()?;
            rng.shuffle(&mut order);
            let furthest = vectorised!(self.pass(&order, &mut duals, &mut weights, (&mut imbalance, pull)));
            if furthest < TOLERANCE && pull * largest(&imbalance) < TOLERANCE / 10.0 {
                break;
            }
            // The method of multipliers: the bias keeps what it gained as a feature, so it is in the end not penalised.
            weights.bias.iter_mut().zip(&imbalance).for_each(|(bias, own)| *bias += pull * own);
        }
        Ok(weights)
    }

    /// Takes a step for each row, and gives the furthest that any was from its solution.
    #[inline(always)]
    fn pass(&self, order: &[usize], duals: &mut [Dual], weights: &mut Weights, bias: (&mut [f32], f32)) -> f32 {
        let ((imbalance, pull), count) = (bias, weights.bias.len());
        let (mut blocks, mut furthest) = (vec![[0.0; LANES]; weights.blocks()], 0.0f32);
        let (mut actual, mut step, mut predicted) = (vec![0.0; count], vec![0.0; count], vec![0.0; count]);
        for &row in order {
            let Dual { outputs, predicted: before, stiffness } = &mut duals[row];
            weights.multiply(self.rows[row], &mut blocks);
            actual.iter_mut().zip(blocks.as_flattened()).zip(&weights.bias).for_each(|((own, a), b)| *own = a + b);
            if outputs.is_empty() {
                (*outputs, furthest) = (actual.clone(), f32::INFINITY);
                self.link.apply(outputs, &mut predicted);
            } else {
                step.iter_mut().zip(&*outputs).zip(&actual).for_each(|((own, a), b)| *own = a - b);
                let distance = largest(&step);
                furthest = furthest.max(distance);
                if distance < TOLERANCE / 4.0 {
                    continue;
                }
                predicted.copy_from_slice(before);
            }
            // The step solves outputs + stiffness * predicted = goal.
            actual.iter_mut().zip(&*before).for_each(|(goal, own)| *goal += *stiffness * own);
            for _ in 0..MOST_NEWTON_STEPS {
                let terms = outputs.iter().zip(&predicted).zip(&actual);
                step.iter_mut().zip(terms).for_each(|(own, ((output, p), goal))| *own = output + *stiffness * p - goal);
                let is_last = self.link.newton_step(&mut step, &predicted, *stiffness);
                outputs.iter_mut().zip(&step).for_each(|(output, step)| *output -= step);
                self.link.apply(outputs, &mut predicted);
                if is_last {
                    break;
                }
            }
            let (change, cost) = (&mut blocks.as_flattened_mut()[..count], self.costs[row]);
            change.iter_mut().zip(&*before).zip(&predicted).for_each(|((own, was), is)| *own = cost * (was - is));
            imbalance.iter_mut().zip(&*change).for_each(|(total, own)| *total += own);
            weights.bias.iter_mut().zip(&*change).for_each(|(bias, own)| *bias += pull * own);
            weights.update(self.rows[row], &blocks);
            before.copy_from_slice(&predicted);
        }
        furthest
    }
}
