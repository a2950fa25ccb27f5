//! An encoder and a decoder (Vaswani et al. 2017), general enough for Marian, FSMT and T5. The decoder takes one token
//! at a time, and keeps the keys and values of those before it.

use crate::nn::{
    Activation, Attention, Inference, Linear, Norm, Packing, Param, Parameters, Pass, Relative, distance_bucket,
};
use crate::system::error::Result;

pub struct Network {
    pub parameters: Parameters,
    pub encoder: Stack,
    pub decoder: Stack,
    pub output: Linear,
    /// The factors by which the embeddings and the decoder's last state are multiplied.
    pub input_scale: f32,
    pub output_scale: f32,
    pub width: usize,
    pub source_vocabulary: usize,
    /// The decoder's first input, the token that ends a sentence, and a token that it must never write.
    pub start: u32,
    pub end: u32,
    pub banned: Option<u32>,
}

pub struct Stack {
    pub words: Param,
    pub positions: Positions,
    pub layers: Vec<Layer>,
    pub last_norm: Option<(Param, f32)>,
    pub heads: usize,
    /// The width of all heads together, and what queries are multiplied by.
    pub attention_width: usize,
    pub query_scale: f32,
}

pub enum Positions {
    /// Sines and then cosines, added to the embeddings. The frequencies fall to 1/10,000 over `steps` columns.
    Sinusoids { first: usize, steps: usize },
    /// T5 sorts the distances between tokens into buckets, and adds a bias for the bucket to each head's scores.
    Buckets { biases: Param, count: usize, furthest: usize },
}

pub struct Layer {
    pub attention: AttentionBlock,
    pub cross_attention: Option<AttentionBlock>,
    pub expand: Linear,
    pub gate: Option<Linear>,
    pub contract: Linear,
    pub activation: Activation,
    pub norm: Residual,
}

pub struct AttentionBlock {
    pub query: Linear,
    pub key: Linear,
    pub value: Linear,
    pub output: Linear,
    pub norm: Residual,
}

/// Where a block's normalisation goes.
pub enum Residual {
    NormAfter(Norm),
    RmsBefore(Param, f32),
}

impl Residual {
    fn before<E: Inference>(&self, engine: &E, x: &E::Value) -> Result<E::Value> {
        if let Self::RmsBefore(gain, epsilon) = *self { engine.rms_norm(x, gain, epsilon) } else { Ok(x.clone()) }
    }

    fn after<E: Inference>(&self, engine: &mut E, change: &E::Value, x: &E::Value) -> Result<E::Value> {
        if let Self::NormAfter(norm) = self { engine.norm(change, Some(x), norm) } else { engine.add(change, x) }
    }
}

type KeysAndValues<V> = [V; 2];

/// T5's biases as a relative term of attention: a query of ones, and a table with a bias in each head's first column.
struct Bias<V> {
    ones: V,
    table: V,
    index: Vec<u32>,
}

impl AttentionBlock {
    fn keys_and_values<E: Inference>(&self, engine: &mut E, x: &E::Value) -> Result<KeysAndValues<E::Value>> {
        Ok([engine.linear(x, &self.key, Activation::Identity)?, engine.linear(x, &self.value, Activation::Identity)?])
    }
}

impl Stack {
    fn embed<E: Inference>(
        &self,
        engine: &mut E,
        network: &Network,
        ids: &[u32],
        places: impl Iterator<Item = usize>,
    ) -> Result<E::Value> {
        let words = engine.embed(&[(self.words, ids)])?;
        let Positions::Sinusoids { first, steps } = self.positions else { return Ok(words) };
        let half = network.width / 2;
        let frequencies: Vec<f64> = (0..half).map(|col| 10_000f64.powf(-(col as f64) / steps as f64)).collect();
        let row = |place: usize| {
            let angles = frequencies.iter().map(move |frequency| (first + place) as f64 * frequency);
            angles.clone().map(f64::sin).chain(angles.map(f64::cos)).map(|value| value as f32)
        };
        let positions = engine.constant(&places.flat_map(row).collect::<Vec<f32>>(), network.width)?;
        engine.add(&engine.scale(&words, network.input_scale)?, &positions)
    }

    /// `distances` holds each key's position minus its query's. `both_ways` is true in an encoder, whose keys can also
    /// come after the query.
    fn bias<E: Inference>(
        &self,
        engine: &mut E,
        queries: usize,
        distances: impl Iterator<Item = isize>,
        both_ways: bool,
    ) -> Result<Option<Bias<E::Value>>> {
        let Positions::Buckets { biases, count, furthest } = self.positions else { return Ok(None) };
        let (size, each_way) = (self.attention_width / self.heads, if both_ways { count / 2 } else { count });
        let spread = |bias: f32| (0..size).map(move |col| if col == 0 { bias * self.query_scale } else { 0.0 });
        let table: Vec<f32> = engine.weight(biases)?.into_iter().flat_map(spread).collect();
        let ones = engine.constant(&vec![1.0; queries * self.attention_width], self.attention_width)?;
        Ok(Some(Bias {
            ones,
            table: engine.constant(&table, self.attention_width)?,
            index: distances.map(|distance| distance_bucket(distance, each_way, furthest)).collect(),
        }))
    }

    /// One attention block. `find_keys_and_values` gives the keys and values, from the block's normalised input.
    fn attend<E: Inference>(
        &self,
        engine: &mut E,
        (block, x): (&AttentionBlock, &E::Value),
        (queries, keys, bias): (&Packing, &Packing, Option<&Bias<E::Value>>),
        find_keys_and_values: impl FnOnce(&mut E, &E::Value) -> Result<KeysAndValues<E::Value>>,
    ) -> Result<E::Value> {
        let input = block.norm.before(engine, x)?;
        let ([key, value], query) =
            (&find_keys_and_values(engine, &input)?, engine.linear(&input, &block.query, Activation::Identity)?);
        let relative: Vec<_> =
            bias.iter().map(|bias| Relative { query: &bias.ones, table: &bias.table, index: &bias.index }).collect();
        let query = &engine.scale(&query, self.query_scale)?;
        let attended =
            engine.attend(&Attention { query, key, value, queries, keys, heads: self.heads, relative: &relative })?;
        let mixed = engine.linear(&attended, &block.output, Activation::Identity)?;
        block.norm.after(engine, &mixed, x)
    }

    fn finish<E: Inference>(&self, engine: &E, x: E::Value) -> Result<E::Value> {
        self.last_norm.map_or_else(|| Ok(x.clone()), |(gain, epsilon)| engine.rms_norm(&x, gain, epsilon))
    }
}

impl Layer {
    fn feed_forward<E: Inference>(&self, engine: &mut E, x: &E::Value) -> Result<E::Value> {
        let input = self.norm.before(engine, x)?;
        let mut inner = engine.linear(&input, &self.expand, self.activation)?;
        if let Some(gate) = &self.gate {
            let gate = engine.linear(&input, gate, Activation::Identity)?;
            inner = engine.multiply(&inner, &gate)?;
        }
        let change = engine.linear(&inner, &self.contract, Activation::Identity)?;
        self.norm.after(engine, &change, x)
    }
}

/// The decoder's cache of keys and values, for each layer.
pub struct State<V> {
    /// Those of the source sentences that are still being translated. A sentence's hypotheses share them.
    sources: Vec<KeysAndValues<V>>,
    packing: Packing,
    /// Those of the tokens written so far. Each hypothesis has one row, with its tokens side by side.
    written: Vec<KeysAndValues<V>>,
    length: usize,
}

impl Network {
    pub fn encode<E: Inference>(&self, engine: &mut E, sentences: &[&[u32]]) -> Result<State<E::Value>> {
        engine.begin(Pass::Evaluate)?;
        let (stack, packing) = (&self.encoder, Packing::new(sentences.iter().map(|ids| ids.len())));
        let mut x = stack.embed(engine, self, &sentences.concat(), sentences.iter().flat_map(|ids| 0..ids.len()))?;
        let distances = sentences
            .iter()
            .map(|ids| 0..ids.len() as isize)
            .flat_map(|all| all.clone().flat_map(move |i| all.clone().map(move |j| j - i)));
        let bias = stack.bias(engine, packing.rows(), distances, true)?;
        for layer in &stack.layers {
            x = stack.attend(engine, (&layer.attention, &x), (&packing, &packing, bias.as_ref()), |engine, x| {
                layer.attention.keys_and_values(engine, x)
            })?;
            x = layer.feed_forward(engine, &x)?;
        }
        let x = stack.finish(engine, x)?;
        let readers = self.decoder.layers.iter().filter_map(|layer| layer.cross_attention.as_ref());
        Ok(State {
            sources: readers.map(|reader| reader.keys_and_values(engine, &x)).collect::<Result<_>>()?,
            packing,
            written: Vec::new(),
            length: 0,
        })
    }

    /// The logits after each hypothesis. `counts` says how many hypotheses each sentence has now; a finished sentence
    /// has none. Hypothesis i is row `parents[i]` of the last step, followed by `tokens[i]`.
    pub fn step<E: Inference>(
        &self,
        engine: &mut E,
        state: &mut State<E::Value>,
        counts: &[usize],
        parents: &[u32],
        tokens: &[u32],
    ) -> Result<E::Value> {
        if counts.contains(&0) {
            let spans: Vec<_> =
                state.packing.spans().zip(counts).filter(|(_, count)| **count > 0).map(|(span, _)| span).collect();
            let rows: Vec<u32> = spans.iter().cloned().flatten().map(|row| row as u32).collect();
            for part in state.sources.iter_mut().flatten() {
                *part = engine.gather(part, &rows, 1)?;
            }
            state.packing = Packing::new(spans.iter().map(|span| span.len()));
        }
        let (stack, rows, place) = (&self.decoder, tokens.len(), state.length);
        let (singles, histories) = (Packing::singles(rows), Packing::new(vec![place + 1; rows]));
        let by_sentence = Packing::new(counts.iter().copied().filter(|&count| count > 0));
        let bias = stack.bias(engine, rows, (0..rows).flat_map(|_| -(place as isize)..=0), false)?;

        let mut x = stack.embed(engine, self, tokens, std::iter::repeat_n(place, rows))?;
        let mut before = std::mem::take(&mut state.written).into_iter();
        for (layer, source) in stack.layers.iter().zip(&state.sources) {
            let find_keys_and_values = |engine: &mut E, x: &E::Value| {
                let mut memory = layer.attention.keys_and_values(engine, x)?;
                for (part, earlier) in memory.iter_mut().zip(before.next().into_iter().flatten()) {
                    let inherited = engine.gather(&earlier, parents, 1)?;
                    *part = engine.join(&inherited, part)?;
                }
                state.written.push(memory.clone());
                Ok([
                    engine.reshape(&memory[0], stack.attention_width)?,
                    engine.reshape(&memory[1], stack.attention_width)?,
                ])
            };
            x = stack.attend(
                engine,
                (&layer.attention, &x),
                (&singles, &histories, bias.as_ref()),
                find_keys_and_values,
            )?;
            if let Some(reader) = &layer.cross_attention {
                x = stack
                    .attend(engine, (reader, &x), (&by_sentence, &state.packing, None), |_, _| Ok(source.clone()))?;
            }
            x = layer.feed_forward(engine, &x)?;
        }
        state.length += 1;
        let x = engine.scale(&stack.finish(engine, x)?, self.output_scale)?;
        engine.linear(&x, &self.output, Activation::Identity)
    }
}
