//! What the trials on one GPU share: the pretrained weights, and the streams and memory that finished trials left.

use std::sync::{Arc, Mutex, Weak};

use super::launch::{Backend, Memory, Stream};
use crate::nn::device::out_of_memory;
use crate::system::error::Result;
use crate::system::threads::locked;

pub struct Card {
    pub(super) backend: Box<dyn Backend>,
    resident: Mutex<Vec<Resident>>,
    idle: Mutex<Vec<Workspace>>,
}

/// A parameter's starting values on the host, and their copy on the card. The copy is kept while the original lives.
type Resident = (Weak<Vec<f32>>, Arc<Memory>);

/// A stream and the memory that a trial uses on it. The next trial finds everything at the same addresses, so the
/// stream's graphs serve it too.
pub struct Workspace {
    pub stream: Box<dyn Stream>,
    pub parameters: Option<Memory>,
    pub activations: Vec<Memory>,
    pub inputs: Vec<Memory>,
}

impl Workspace {
    pub fn free_memory(&mut self) {
        (self.parameters, self.activations, self.inputs) = (None, Vec::new(), Vec::new());
    }
}

impl Card {
    pub(super) fn new(backend: impl Backend + 'static) -> Arc<Self> {
        Arc::new(Self { backend: Box::new(backend), resident: Mutex::default(), idle: Mutex::default() })
    }

    pub(super) fn take_workspace(&self) -> Result<Workspace> {
        if let Some(workspace) = locked(&self.idle).pop() {
            return Ok(workspace);
        }
        Ok(Workspace { stream: self.backend.new_stream()?, parameters: None, activations: vec![], inputs: vec![] })
    }

    /// Keeps `workspace` for a later trial. Its stream must have finished all its work.
    pub(super) fn give_back(&self, workspace: Workspace) {
        locked(&self.idle).push(workspace);
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<Memory> {
        self.backend.allocate(bytes)?.map_or_else(|| self.make_room(&mut locked(&self.resident), bytes), Ok)
    }

    /// Frees the memory that no trial is using, and then allocates.
    fn make_room(&self, resident: &mut Vec<Resident>, bytes: usize) -> Result<Memory> {
        locked(&self.idle).iter_mut().for_each(Workspace::free_memory);
        resident.retain(|(_, memory)| Arc::strong_count(memory) > 1);
        self.backend.allocate(bytes)?.ok_or_else(out_of_memory)
    }

    /// The card's copy of `values`, which are uploaded the first time.
    pub(super) fn resident(&self, stream: &mut dyn Stream, values: &Arc<Vec<f32>>) -> Result<Arc<Memory>> {
        // Held during the upload, so that trials that start together upload a model once.
        let mut resident = locked(&self.resident);
        if let Some((_, memory)) = resident.iter().find(|(original, _)| original.as_ptr() == Arc::as_ptr(values)) {
            return Ok(Arc::clone(memory));
        }
        resident.retain(|(original, _)| original.strong_count() > 0);
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let memory = self.backend.allocate(bytes.len())?;
        let memory = Arc::new(memory.map_or_else(|| self.make_room(&mut resident, bytes.len()), Ok)?);
        stream.upload(memory.address, bytes)?;
        stream.wait()?;
        resident.push((Arc::downgrade(values), Arc::clone(&memory)));
        Ok(memory)
    }
}
