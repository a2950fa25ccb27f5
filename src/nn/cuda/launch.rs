//! The launch layer: all that the engine asks of a GPU. `gpu.rs` does it on a card, and `host.rs` on a processor.

use std::any::Any;

use crate::nn::Precision;
use crate::system::error::Result;

/// The most 64-bit fields in a kernel's arguments.
const MOST_ARGUMENTS: usize = 32;

pub trait Backend: Send + Sync {
    /// Whether it has tensor cores for tf32 and bf16.
    fn has_tensor_cores(&self) -> bool;

    /// `None` if the card has no room. The memory holds whatever was there before.
    fn allocate(&self, bytes: usize) -> Result<Option<Memory>>;

    fn new_stream(&self) -> Result<Box<dyn Stream>>;
}

/// A CUDA stream. The card does its work in the order given, and the host does not wait unless it asks to.
pub trait Stream: Send {
    fn upload(&mut self, address: u64, bytes: &[u8]) -> Result<()>;

    fn run(&mut self, commands: &[Command]) -> Result<()>;

    /// Waits for all the work so far.
    fn wait(&mut self) -> Result<()>;

    /// Waits for all the work so far, and then copies from the card.
    fn download(&mut self, address: u64, bytes: &mut [u8]) -> Result<()>;
}

/// Memory on the card, which is freed when this is dropped. No stream may be using it then.
pub struct Memory {
    pub address: u64,
    pub bytes: usize,
    pub _owner: Box<dyn Any + Send + Sync>,
}

/// Where a matrix starts, and its number format. A cell is one number of a matrix. The kernels call this `Matrix`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cells {
    pub address: u64,
    pub bf16: bool,
}

impl Cells {
    pub fn f32(address: u64) -> Self {
        Self { address, bf16: false }
    }

    pub fn skip(self, cells: usize) -> Self {
        Self { address: self.address + (cells * if self.bf16 { 2 } else { 4 }) as u64, ..self }
    }
}

/// Equal lists of commands do the same work, so a list that comes again can be replayed as a CUDA graph.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Command {
    Kernel(Kernel),
    Product(Product),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub name: &'static str,
    pub grid: [u32; 3],
    pub threads: u32,
    pub arguments: Vec<u64>,
}

impl Kernel {
    pub fn new(name: &'static str, grid: [usize; 3], threads: usize) -> Self {
        let arguments = Vec::with_capacity(MOST_ARGUMENTS);
        Self { name, grid: grid.map(|blocks| blocks as u32), threads: threads as u32, arguments }
    }

    /// Adds the next of its arguments.
    pub fn with(mut self, argument: impl Argument) -> Self {
        argument.push_to(&mut self.arguments);
        self
    }
}

/// `out = left right`, or with `add` `out += left right`, for each of `count` products of one shape.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Product {
    pub out: Operand,
    pub left: Operand,
    pub right: Operand,
    pub add: bool,
    pub count: usize,
    pub precision: Precision,
}

/// A matrix in a product. `rows` and `cols` are those after any transposition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    pub cells: Cells,
    pub rows: usize,
    pub cols: usize,
    /// The distance in cells from one stored row to the next.
    pub stride: usize,
    pub transposed: bool,
    /// In a batch of products, the distance in cells from one matrix to the next.
    pub step: usize,
}

impl Operand {
    pub fn new(cells: Cells, rows: usize, cols: usize) -> Self {
        Self { cells, rows, cols, stride: cols, transposed: false, step: 0 }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, transposed: !self.transposed, ..self }
    }

    /// Views its columns as a batch of `count` matrices side by side, such as one for each attention head.
    pub fn split(self, count: usize) -> Self {
        Self { cols: self.cols / count, step: self.cols / count, ..self }
    }
}

/// One or more fields of a kernel's arguments.
pub trait Argument {
    fn push_to(&self, fields: &mut Vec<u64>);
}

macro_rules! one_field {
    ($($kind:ty => $field:expr),*) => {$(
        impl Argument for $kind {
            fn push_to(&self, fields: &mut Vec<u64>) {
                fields.push($field(*self));
            }
        }
    )*};
}

one_field!(
    u64 => |address| address,
    usize => |count| count as u64,
    bool => u64::from,
    f32 => |value: f32| u64::from(value.to_bits()),
    Cells => |cells: Cells| cells.address | u64::from(cells.bf16)
);

/// `None` is a null pointer.
impl<T: Argument> Argument for Option<T> {
    fn push_to(&self, fields: &mut Vec<u64>) {
        match self {
            Some(argument) => argument.push_to(fields),
            None => fields.push(0),
        }
    }
}

impl<T: Argument> Argument for &T {
    fn push_to(&self, fields: &mut Vec<u64>) {
        T::push_to(self, fields);
    }
}

impl<T: Argument, const N: usize> Argument for [T; N] {
    fn push_to(&self, fields: &mut Vec<u64>) {
        self.iter().for_each(|argument| argument.push_to(fields));
    }
}

/// Arguments of different types, in order.
macro_rules! tuples {
    ($(($($name:ident $place:tt),*))*) => {$(
        impl<$($name: Argument),*> Argument for ($($name,)*) {
            fn push_to(&self, fields: &mut Vec<u64>) {
                $(self.$place.push_to(fields);)*
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
