//! The commands of a pass, with their inputs and their scratch memory.
//!
//! Nothing goes to the card until a step ends or a result is read.
//!
//! A CUDA graph can only replay the very same commands. So whatever differs between two steps of one shape, such as
//! token ids, dropout keys and the learning rate, is uploaded as an input, and the kernels get only its address. Memory
//! is handed out in the same order in every pass, so those addresses are the same too.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use bytemuck::Pod;

use super::card::{Card, Workspace};
use super::launch::{Cells, Command, Kernel, Memory, Product};
use super::value::{Buffer, FreeBuffers};
use crate::system::error::Result;

/// Every buffer starts at a multiple of this. cuBLAS chooses its algorithm by alignment up to this many bytes, so with
/// a smaller one a result could depend on where a buffer happened to lie.
const ALIGNMENT: usize = 256;
/// Scratch memory grows in pieces. Each is as large as all earlier ones together, within these limits, unless a single
/// buffer needs more.
const SMALLEST_PIECE: usize = 4 << 20;
const LARGEST_PIECE: usize = 256 << 20;

pub struct Queue {
    card: Arc<Card>,
    /// `None` only while it is being given back.
    workspace: Option<Workspace>,
    commands: Vec<Command>,
    /// How many bytes this pass has used of each piece of the workspace's activations.
    used: Vec<usize>,
    /// The buffers that this pass has dropped, which it can use again.
    free: FreeBuffers,
    /// The piece of the workspace's inputs that is being filled, its bytes so far, and how many of them were sent.
    piece: usize,
    inputs: Vec<u8>,
    sent: usize,
    /// Whether an allocation has failed. If so, this trial's memory is freed when it ends, and not kept for the next.
    ran_out: bool,
}

impl Queue {
    pub fn new(card: &Arc<Card>) -> Result<Self> {
        Ok(Self {
            workspace: Some(card.take_workspace()?),
            card: Arc::clone(card),
            commands: Vec::new(),
            used: Vec::new(),
            free: FreeBuffers::default(),
            piece: 0,
            inputs: Vec::new(),
            sent: 0,
            ran_out: false,
        })
    }

    fn workspace(&mut self) -> &mut Workspace {
        self.workspace.as_mut().expect("the workspace is kept until the queue is dropped")
    }

    fn allocate(&mut self, bytes: usize) -> Result<Memory> {
        self.card.allocate(bytes).inspect_err(|_| self.ran_out = true)
    }

    /// The address of memory that lasts for the whole trial. It is asked for once.
    pub fn parameter_memory(&mut self, bytes: usize) -> Result<u64> {
        let kept = self.workspace().parameters.take().filter(|memory| memory.bytes >= bytes);
        let memory = kept.map_or_else(|| self.allocate(bytes), Ok)?;
        Ok(self.workspace().parameters.insert(memory).address)
    }

    pub fn resident(&mut self, values: &Arc<Vec<f32>>) -> Result<Arc<Memory>> {
        let card = Arc::clone(&self.card);
        card.resident(self.workspace().stream.as_mut(), values).inspect_err(|_| self.ran_out = true)
    }

    /// Sends the waiting commands. The new pass then reuses all the memory of the last one.
    pub fn begin_pass(&mut self) -> Result<()> {
        self.flush()?;
        self.used.clear();
        self.inputs.clear();
        (self.free, self.piece, self.sent) = (Rc::new(RefCell::new(Vec::new())), 0, 0);
        Ok(())
    }

    /// Scratch memory until it is dropped or the pass ends. A stream keeps its order, so a dropped buffer can be
    /// handed out again at once.
    pub fn buffer(&mut self, bytes: usize) -> Result<Buffer> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        if let Some(buffer) = Buffer::reuse(&self.free, bytes) {
            return Ok(buffer);
        }
        for piece in 0.. {
            if piece == self.workspace().activations.len() {
                let held: usize = self.workspace().activations.iter().map(|memory| memory.bytes).sum();
                let memory = self.allocate(held.clamp(SMALLEST_PIECE, LARGEST_PIECE).max(bytes))?;
                self.workspace().activations.push(memory);
            }
            self.used.resize(self.used.len().max(piece + 1), 0);
            let (used, &Memory { address, bytes: room, .. }) = (self.used[piece], &self.workspace().activations[piece]);
            if used + bytes <= room {
                self.used[piece] += bytes;
                return Ok(Buffer::new(&self.free, address + used as u64, bytes));
            }
        }
        unreachable!("a new piece has room")
    }

    /// Queues `values` for upload, padded with `filler` to a length of `room`. The address is valid during this pass.
    pub fn padded_input<T: Pod>(&mut self, values: &[T], room: usize, filler: T) -> Result<u64> {
        let bytes = (room * size_of::<T>()).next_multiple_of(ALIGNMENT);
        loop {
            let (piece, used) = (self.piece, self.inputs.len());
            if piece == self.workspace().inputs.len() {
                let memory = self.allocate(bytes.max(SMALLEST_PIECE))?;
                self.workspace().inputs.push(memory);
            }
            let &Memory { address, bytes: capacity, .. } = &self.workspace().inputs[piece];
            if used + bytes <= capacity {
                self.inputs.extend_from_slice(bytemuck::cast_slice(values));
                self.inputs.extend_from_slice(bytemuck::cast_slice(&vec![filler; room - values.len()]));
                self.inputs.resize(used + bytes, 0);
                return Ok(address + used as u64);
            }
            self.send_inputs()?;
            self.inputs.clear();
            (self.piece, self.sent) = (piece + 1, 0);
        }
    }

    pub fn input<T: Pod>(&mut self, values: &[T]) -> Result<u64> {
        self.padded_input(values, values.len(), T::zeroed())
    }

    fn send_inputs(&mut self) -> Result<()> {
        let (Some(workspace), unsent) = (&mut self.workspace, &self.inputs[self.sent..]) else { return Ok(()) };
        if !unsent.is_empty() {
            workspace.stream.upload(workspace.inputs[self.piece].address + self.sent as u64, unsent)?;
        }
        self.sent = self.inputs.len();
        Ok(())
    }

    pub fn launch(&mut self, kernel: Kernel) {
        self.commands.push(Command::Kernel(kernel));
    }

    pub fn multiply(&mut self, product: Product) {
        self.commands.push(Command::Product(product));
    }

    /// Copies `cells` cells, converting them to the format of `to`. If `from` is `None`, it writes zeros.
    pub fn copy(&mut self, to: Cells, from: Option<Cells>, cells: usize) {
        let blocks = cells.div_ceil(4 * 256).clamp(1, 4096);
        self.launch(Kernel::new("copy_cells", [blocks, 1, 1], 256).with((to, from, cells)));
    }

    /// Sends the waiting inputs and commands to the card, and does not wait for it to finish.
    pub fn flush(&mut self) -> Result<()> {
        self.send_inputs()?;
        let commands = std::mem::take(&mut self.commands);
        if commands.is_empty() { Ok(()) } else { self.workspace().stream.run(&commands) }
    }

    pub fn write<T: Pod>(&mut self, address: u64, values: &[T]) -> Result<()> {
        self.flush()?;
        self.workspace().stream.upload(address, bytemuck::cast_slice(values))
    }

    /// Waits for the card to finish, and then downloads `count` values.
    pub fn read<T: Pod>(&mut self, address: u64, count: usize) -> Result<Vec<T>> {
        self.flush()?;
        let mut values = vec![T::zeroed(); count];
        self.workspace().stream.download(address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let Some(mut workspace) = self.workspace.take() else { return };
        if workspace.stream.wait().is_ok() {
            if self.ran_out {
                workspace.free_memory();
            }
            self.card.give_back(workspace);
        }
    }
}
