//! An axis: its range, and its ticks.

use crate::report::number;

/// The first field of each kind is its title.
#[derive(Clone)]
pub enum Axis {
    Linear(String),
    /// Linear, for values that are not points and may be of any size.
    Unscaled(String),
    /// Linear, with ticks only at whole numbers.
    Counts(String),
    Log(String),
    Categories(String, Vec<String>),
}

/// An axis fitted to its values.
pub struct Scale {
    log: bool,
    low: f64,
    high: f64,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    pub fn title(&self) -> &str {
        let (Self::Linear(title)
        | Self::Unscaled(title)
        | Self::Counts(title)
        | Self::Log(title)
        | Self::Categories(title, _)) = self;
        title
    }

    pub fn categories(&self) -> Option<&[String]> {
        if let Self::Categories(_, names) = self { Some(names) } else { None }
    }

    pub fn fit(&self, values: impl Iterator<Item = f64>) -> Scale {
        if let Some(names) = self.categories() {
            let ticks = names.iter().enumerate().map(|(place, name)| (place as f64, name.clone())).collect();
            return Scale { log: false, low: -0.5, high: names.len() as f64 - 0.5, ticks };
        }
        let log = matches!(self, Self::Log(_));
        let values = values.map(|value| if log { value.log10() } else { value }).filter(|value| value.is_finite());
        let (low, high) =
            values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 0.0));
        // An axis is at least a tenth of a point long. In other units, 1% of the values stands for a point.
        let size = low.abs().max(high.abs());
        let point = if matches!(self, Self::Unscaled(_)) && size > 0.0 { size / 100.0 } else { 1.0 };
        let span = high - low;
        let pad = if span < 1e-9 * point { 0.6 * point } else { (0.06 * span).max(0.05 * point - span / 2.0) };
        let (low, high) = (low - pad, high + pad);
        let ticks = if log { log_ticks(low, high) } else { linear_ticks(low, high, matches!(self, Self::Counts(_))) };
        Scale { log, low, high, ticks }
    }
}

impl Scale {
    /// How far along the axis `value` is, from 0 to 1.
    pub fn place(&self, value: f64) -> f64 {
        (((if self.log { value.log10() } else { value }) - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    pub fn starting_at(mut self, low: f64) -> Self {
        self.ticks.retain(|(value, _)| *value >= low);
        Self { low, ..self }
    }

    pub fn has_zero(&self) -> bool {
        !self.log && self.low < 0.0 && 0.0 < self.high
    }
}

/// Up to six ticks, at multiples of 1, 2 or 5 times a power of ten.
fn linear_ticks(low: f64, high: f64, whole: bool) -> Vec<(f64, String)> {
    let least = ((high - low) / 5.9).max(f64::from(whole));
    let power = 10f64.powf(least.log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(10.0 * power);
    let decimals = (-(step.log10() + 1e-9).floor()).max(0.0) as usize;
    let multiples = (low / step).ceil() as i64..=(high / step).floor() as i64;
    multiples
        .take(7)
        .map(|multiple| multiple as f64 * step)
        .map(|value| (value, number::fixed(value, decimals)))
        .collect()
}

/// `low` and `high` are logarithms.
fn log_ticks(low: f64, high: f64) -> Vec<(f64, String)> {
    let with = |digits: &[u32]| -> Vec<(f64, String)> {
        let all = (low.floor() as i32..=high.ceil() as i32).flat_map(|power| {
            digits.iter().map(move |&digit| (f64::from(digit) * 10f64.powi(power), format!("{digit}e{power}")))
        });
        all.filter(|(value, _)| (low..=high).contains(&value.log10())).collect()
    };
    let finest = [&[1, 2, 3, 4, 5, 7][..], &[1, 2, 5], &[1, 3]].into_iter().map(with).find(|ticks| ticks.len() <= 6);
    let ticks =
        finest.unwrap_or_else(|| with(&[1]).into_iter().step_by(((high - low) / 6.0).ceil() as usize).collect());
    if ticks.len() < 2 {
        [0.2, 0.8]
            .map(|place| 10f64.powf(low + place * (high - low)))
            .map(|value| (value, format!("{value:.2e}")))
            .into()
    } else {
        ticks
    }
}
