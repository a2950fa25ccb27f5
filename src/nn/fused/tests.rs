//! The whole engine, on a block that is large enough for each operation to be cut into parts.

use super::Fused;
use crate::nn::{
    Activation, Attention, Engine, Init, Linear, Norm, Packing, Param, Parameters, Pass, Precision, Relative, Role,
    Targets, Update,
};
use crate::stats::random::Stream;

const WIDTH: usize = 192;
const WORDS: usize = 300;
const DISTANCES: usize = 9;

/// A transformer's block with a relative term, and a head that classifies each token.
struct Block {
    parameters: Parameters,
    words: Param,
    /// The query, the key, the value, the two layers after the attention, and the head.
    layers: [Linear; 6],
    norm: Norm,
    packing: Packing,
}

impl Block {
    fn new() -> Self {
        let mut parameters = Parameters::default();
        let words = parameters.add("words", &[WORDS, WIDTH], Role::Table, Init::Normal(1.0));
        let sizes = [
            ("query", WIDTH, WIDTH),
            ("key", WIDTH, WIDTH),
            ("value", WIDTH, WIDTH),
            ("expand", WIDTH, 1101),
            ("contract", 1101, WIDTH),
            ("head", WIDTH, 3),
        ];
        let layers =
            sizes.map(|(name, inputs, outputs)| parameters.new_linear(name, inputs, outputs, Init::Normal(0.05)));
        let [gain, bias] =
            ["gain", "bias"].map(|name| parameters.add(name, &[WIDTH], Role::Vector, Init::Uniform(1.0)));
        let norm = Norm { gain, bias: Some(bias), epsilon: 1e-5, after_dropout: true };
        Self { parameters, words, layers, norm, packing: Packing::new([150, 1, 70, 33, 5, 20, 20, 201, 41]) }
    }

    fn engine(&self, precision: Precision) -> Fused {
        Fused::new(&self.parameters, &Stream::new(1)).with_precision(precision)
    }

    /// A forward and a backward pass on tokens that `key` decides. Gives the outputs.
    fn learn(&self, engine: &mut Fused, key: u64) -> crate::Result<Vec<f32>> {
        let (mut rng, packing) = (Stream::new(key).rng(), &self.packing);
        let mut draw = |count: usize, below: usize| (0..count).map(|_| rng.below(below) as u32).collect::<Vec<_>>();
        let (ids, classes) = (draw(packing.rows(), WORDS), draw(packing.rows(), 3));
        let index = &draw(packing.spans().map(|span| span.len().pow(2)).sum(), DISTANCES);
        engine.begin(Pass::Train { dropout: 0.1, key })?;
        let (x, table) = (engine.embed(&[(self.words, &ids)])?, &engine.embed(&[(self.words, &ids[..DISTANCES])])?);
        let x = engine.dropout(&x)?;
        let mut project = |nth: usize| engine.linear(&x, &self.layers[nth], Activation::Identity);
        let (query, key, value) = (&project(0)?, &project(1)?, &project(2)?);
        let relative = &[Relative { query, table, index }];
        let attended =
            engine.attend(&Attention { query, key, value, queries: packing, keys: packing, heads: 3, relative })?;
        let x = engine.norm(&attended, Some(&x), &self.norm)?;
        let expanded = engine.linear(&x, &self.layers[3], Activation::Gelu)?;
        let contracted = engine.linear(&expanded, &self.layers[4], Activation::Identity)?;
        let x = engine.norm(&contracted, None, &self.norm)?;
        let output = engine.linear(&x, &self.layers[5], Activation::Identity)?;
        engine.add_loss(&output, &Targets::Classes(classes), 0.01)?;
        engine.backward()?;
        engine.read(&output)
    }

    /// The bits of the outputs of three steps, and of the weights after them.
    fn train(&self, precision: Precision) -> Vec<u32> {
        let (mut engine, mut numbers) = (self.engine(precision), Vec::new());
        for step in 1..=3 {
            numbers.extend(self.learn(&mut engine, step as u64).unwrap());
            engine.step(&Update { step, learning_rate: 1e-3, weight_decay: 0.1, clip: Some(0.01) }).unwrap();
        }
        numbers.extend(self.parameters.iter().flat_map(|(param, _)| engine.weight(param).unwrap()));
        assert!(numbers.iter().all(|number| number.is_finite()));
        numbers.into_iter().map(f32::to_bits).collect()
    }

    fn gradients(&self, precision: Precision) -> Vec<Vec<f32>> {
        let mut engine = self.engine(precision);
        self.learn(&mut engine, 1).unwrap();
        self.parameters.iter().map(|(param, _)| engine.gradient(param).unwrap()).collect()
    }
}

#[test]
fn training_has_the_same_bits_on_any_number_of_cores() {
    let block = Block::new();
    for precision in [Precision::F32, Precision::Bf16] {
        let alone = super::cores::on_cores(1, || block.train(precision));
        for cores in [2, 3, 16] {
            assert!(
                super::cores::on_cores(cores, || block.train(precision)) == alone,
                "{precision:?} on {cores} cores"
            );
        }
    }
}

/// Rounding to bf16 changes a factor by up to 0.4%, and a gradient here has passed through up to nine products.
#[test]
fn bf16_gradients_are_near_those_of_f32_and_equal_them_without_the_instructions() {
    let block = Block::new();
    let [exact, tf32, rounded] =
        [Precision::F32, Precision::Tf32, Precision::Bf16].map(|precision| block.gradients(precision));
    assert!(tf32 == exact);
    // The key's bias is left out, because its true gradient is zero.
    for ((_, spec), (exact, rounded)) in
        block.parameters.iter().zip(exact.iter().zip(&rounded)).filter(|((_, spec), _)| spec.name != "key.bias")
    {
        let share = crate::nn::mismatch(rounded, exact) * 1e-4;
        let expected = if Fused::has_bf16() { 1e-5..=0.02 } else { 0.0..=0.0 };
        assert!(expected.contains(&share), "{} is off by {share} of its norm", spec.name);
    }
}
