//! Memory: heap objects with counts, globals and stack slots. Nothing is reused, so a stale pointer is known.
//!
//! An optimized program must see the same memory as its original, though its objects die at other times. So
//! what unseen code put into a field is made up only when the field is first read, from a hash of the holder's
//! number, the offset and the time when such fields were last overwritten. That depends on no other object.

use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;

use super::arithmetic::mix;
use super::{Datum, FaultKind};
use crate::ir::{FuncId, Global, Inst, Module, Op, RcOp, Type, ValueDef};
use crate::runtime::Runtime;

pub type Result<T = ()> = std::result::Result<T, FaultKind>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ObjectId(u32);
cranelift_entity::entity_impl!(ObjectId, "object");

/// A value at run time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Word {
    Int(i64),
    Null,
    Ptr(ObjectId, i32),
    /// The contents of a weak slot.
    Weak(Option<ObjectId>),
    Function(FuncId),
    Pool(u64),
    /// One of the host's constants, on which counting does nothing.
    Constant(u32),
}

impl Word {
    pub fn zero(ty: Type) -> Self {
        if ty == Type::Ptr { Self::Null } else { Self::Int(0) }
    }

    pub fn int(self) -> i64 {
        if let Self::Int(number) = self { number } else { i64::from(self != Self::Null) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Heap,
    Stack,
    Global,
    /// A global that unseen code does not change.
    Constant,
}

/// A time and a place.
#[derive(Clone, Copy)]
pub struct Moment {
    /// Odd during a call of unseen code, and even between two.
    pub time: u64,
    pub function: FuncId,
    pub inst: Option<Inst>,
}

pub struct Object {
    pub kind: Kind,
    pub number: u64,
    pub count: u64,
    /// How many fields of heap objects point to it.
    pub in_fields: u64,
    /// Sorted by offset.
    pub cells: SmallVec<[(i32, Word); 1]>,
    pub born: Moment,
    pub died: Option<Moment>,
    pub needed: Option<Moment>,
    /// For a stack slot, the index of its frame.
    frame: usize,
    /// It is in [`Heap::written`].
    listed: bool,
}

pub struct Heap {
    /// The module's globals come first.
    pub objects: PrimaryMap<ObjectId, Object>,
    pub now: Moment,
    /// For each frame, whether it is in a call with a tail mark, and so may be gone.
    pub in_tail_call: Vec<bool>,
    /// Whether unseen code may produce null.
    pub nulls: bool,
    seed: Option<u64>,
    allocated: u64,
    fixed_fields: Vec<i32>,
    /// When each class of fields was last overwritten.
    overwritten: [u64; 8],
    /// The objects that may have something to overwrite.
    written: Vec<ObjectId>,
}

/// Fields are overwritten in classes: four for the heap, by offset, and four for globals, by number.
fn class(object: &Object, offset: i32) -> usize {
    if object.kind == Kind::Heap { (offset >> 3 & 3) as usize } else { 4 + (object.number & 3) as usize }
}

impl Heap {
    pub fn new(module: &Module, runtime: &Runtime, seed: Option<u64>, now: Moment) -> Self {
        let mut heap = Self {
            objects: PrimaryMap::new(),
            now,
            in_tail_call: Vec::new(),
            nulls: runtime.operation(RcOp::Retain).is_none_or(|retain| retain.accepts_null),
            seed,
            allocated: 0,
            fixed_fields: runtime.immutable_fields.clone(),
            overwritten: [0; 8],
            written: Vec::new(),
        };
        for global in module.globals.values() {
            let number = global.name.bytes().fold(0, |hash, byte| mix(hash, byte.into()));
            heap.add(if global.constant || global.inert { Kind::Constant } else { Kind::Global }, number);
        }
        heap.find_fixed(module);
        heap
    }

    /// Finds the fields that unseen code must leave alone: immutable ones, weak slots and plain data. What the
    /// program does at one offset is taken to speak for that offset in every object.
    fn find_fixed(&mut self, module: &Module) {
        for function in module.functions.values().filter(|function| function.is_defined()) {
            // An optimizer may drop unreachable code, which must not change what unseen code does.
            let cfg = crate::ir::Cfg::new(function);
            let reachable = cfg.order().iter().flat_map(|&block| &function.blocks[block].insts);
            for inst in reachable.map(|&inst| &function.insts[inst]) {
                match inst.op {
                    Op::Load { immutable: true }
                    | Op::Rc(RcOp::InitWeak | RcOp::StoreWeak | RcOp::CopyWeak | RcOp::MoveWeak) => {}
                    Op::Store if function.values[inst.args[1]].ty != Type::Ptr => {}
                    _ => continue,
                }
                let address = function.resolve(inst.args[0]);
                let (base, offset) = match function.producer(address) {
                    Some(inst) if let Op::Offset(Some(bytes)) = inst.op => {
                        (function.resolve(inst.args[0]), bytes)
                    }
                    _ => (address, 0),
                };
                match function.values[base].def {
                    ValueDef::Global(global) => {
                        self.objects[ObjectId::new(global.index())].kind = Kind::Constant
                    }
                    ValueDef::Result(inst) if function.insts[inst].op == Op::Alloca => {}
                    _ => self.fixed_fields.push(offset),
                }
            }
        }
        self.fixed_fields.sort_unstable();
        self.fixed_fields.dedup();
    }

    fn add(&mut self, kind: Kind, number: u64) -> Word {
        let (cells, born) = (SmallVec::new(), self.now);
        let object = Object {
            kind,
            number,
            count: 1,
            in_fields: 0,
            cells,
            born,
            died: None,
            needed: None,
            frame: self.in_tail_call.len().saturating_sub(1),
            listed: false,
        };
        Word::Ptr(self.objects.push(object), 0)
    }

    pub fn global(global: Global) -> Word {
        Word::Ptr(ObjectId::new(global.index()), 0)
    }

    /// A new object with one reference.
    pub fn allocate(&mut self) -> Word {
        self.allocated += 1;
        self.add(Kind::Heap, self.allocated)
    }

    pub fn stack_slot(&mut self) -> Word {
        self.add(Kind::Stack, 0)
    }

    pub fn kind(&self, word: Word) -> Option<Kind> {
        if let Word::Ptr(id, _) = word { Some(self.objects[id].kind) } else { None }
    }

    /// The heap object whose start `word` points to.
    pub fn counted(&self, word: Word) -> Option<ObjectId> {
        if let Word::Ptr(id, 0) = word {
            Some(id).filter(|&id| self.objects[id].kind == Kind::Heap)
        } else {
            None
        }
    }

    pub fn datum(&self, word: Word) -> Datum {
        match word {
            Word::Int(number) => Datum::Int(number),
            Word::Null => Datum::Null,
            Word::Ptr(id, offset) if self.objects[id].kind == Kind::Heap => {
                Datum::Object(self.objects[id].number, offset)
            }
            _ => Datum::Address,
        }
    }

    pub fn hash(&self, word: Word) -> u64 {
        match word {
            Word::Ptr(id, offset) => self.objects[id].number.wrapping_add(offset as u64),
            _ => word.int() as u64,
        }
    }

    /// Fails if `word` points into something dead.
    pub fn touch(&self, word: Word) -> Result {
        let Word::Ptr(id, _) = word else { return Ok(()) };
        match &self.objects[id] {
            Object { died: Some(_), .. } => Err(FaultKind::UseAfterFree(self.datum(word))),
            Object { kind: Kind::Stack, frame, .. } if self.in_tail_call[*frame] => {
                Err(FaultKind::TailCallUsesStack)
            }
            _ => Ok(()),
        }
    }

    /// Notes that no optimization may let the object die before now.
    pub fn need(&mut self, word: Word) {
        if let Word::Ptr(id, _) = word {
            self.objects[id].needed = Some(self.now);
        }
    }

    pub fn retain(&mut self, word: Word) -> Result {
        if let Some(id) = self.counted(word) {
            self.touch(word)?;
            self.objects[id].count += 1;
        }
        Ok(())
    }

    pub fn release(&mut self, word: Word) -> Result {
        let mut work = SmallVec::<[Word; 4]>::from_elem(word, 1);
        while let Some(word) = work.pop() {
            let Some(id) = self.counted(word) else { continue };
            self.touch(word).map_err(|_| FaultKind::OverRelease(self.datum(word)))?;
            let object = &mut self.objects[id];
            object.count -= 1;
            if object.count == 0 {
                object.died = Some(self.now);
                for (_, field) in std::mem::take(&mut object.cells) {
                    self.count_field(id, field, -1);
                    work.push(field);
                }
            }
        }
        Ok(())
    }

    fn count_field(&mut self, holder: ObjectId, field: Word, change: i64) {
        if let Some(id) = self.counted(field).filter(|_| self.objects[holder].kind == Kind::Heap) {
            self.objects[id].in_fields = self.objects[id].in_fields.saturating_add_signed(change);
        }
    }

    /// The object and offset of an address, and the index that its cell has or would have.
    fn locate(&self, address: Word) -> Result<(ObjectId, i32, std::result::Result<usize, usize>)> {
        let Word::Ptr(id, offset) = address else { return Err(FaultKind::BadAddress(self.datum(address))) };
        self.touch(address)?;
        Ok((id, offset, self.objects[id].cells.binary_search_by_key(&offset, |cell| cell.0)))
    }

    /// What was stored at an address. A weak reference to a dead object is null.
    pub fn stored(&self, address: Word) -> Result<Option<Word>> {
        let (id, _, index) = self.locate(address)?;
        Ok(index.ok().map(|index| match self.objects[id].cells[index].1 {
            Word::Weak(Some(referent)) if self.objects[referent].died.is_none() => Word::Ptr(referent, 0),
            Word::Weak(_) => Word::Null,
            word => word,
        }))
    }

    pub fn read(&mut self, address: Word, ty: Type) -> Result<Word> {
        match self.stored(address)? {
            // Unseen code has taken a number that the program never writes for a strong field.
            Some(Word::Null | Word::Ptr(..)) if matches!(ty, Type::Int(_)) => return Ok(Word::Int(0)),
            Some(word) => return Ok(word),
            None => {}
        }
        let (id, offset, _) = self.locate(address)?;
        let object = &self.objects[id];
        let Some(seed) = self.seed.filter(|_| ty == Type::Ptr && object.kind != Kind::Stack) else {
            return Ok(Word::zero(ty));
        };
        let time = if self.is_mutable(object, offset) { self.overwritten[class(object, offset)] } else { 0 };
        let hash = [object.number, offset as u64, time].into_iter().fold(seed, mix);
        let word =
            if self.nulls && hash % 5 == 0 { Word::Null } else { self.add(Kind::Heap, hash | 1 << 63) };
        self.write(address, word)?;
        Ok(word)
    }

    pub fn write(&mut self, address: Word, word: Word) -> Result {
        let (id, offset, index) = self.locate(address)?;
        let object = &mut self.objects[id];
        if object.kind != Kind::Stack && !std::mem::replace(&mut object.listed, true) {
            self.written.push(id);
        }
        match index {
            Ok(index) => {
                let old = std::mem::replace(&mut object.cells[index].1, word);
                self.count_field(id, old, -1);
            }
            Err(index) => object.cells.insert(index, (offset, word)),
        }
        self.count_field(id, word, 1);
        Ok(())
    }

    /// The cells at and after an address.
    pub fn cells_from(&self, address: Word) -> Result<&[(i32, Word)]> {
        let (id, _, Ok(index) | Err(index)) = self.locate(address)?;
        Ok(&self.objects[id].cells[index..])
    }

    /// Copies the memory from `from` onward to the new object `to`.
    pub fn copy(&mut self, from: Word, to: Word) -> Result {
        let ((_, start, _), (target, ..)) = (self.locate(from)?, self.locate(to)?);
        let cells = self.cells_from(from)?.to_vec();
        cells
            .into_iter()
            .try_for_each(|(at, word)| self.write(Word::Ptr(target, at.wrapping_sub(start)), word))
    }

    fn is_mutable(&self, object: &Object, offset: i32) -> bool {
        match object.kind {
            Kind::Global if offset == 0 => true,
            Kind::Heap | Kind::Global => self.fixed_fields.binary_search(&offset).is_err(),
            Kind::Stack | Kind::Constant => false,
        }
    }

    /// Whether unseen code may treat an address as a mutable strong field: nothing else was stored there.
    pub fn is_strong(&self, address: Word) -> Result<bool> {
        let (id, offset, index) = self.locate(address)?;
        let object = &self.objects[id];
        Ok(self.is_strong_cell(object, offset, index.map_or(Word::Null, |index| object.cells[index].1)))
    }

    fn is_strong_cell(&self, object: &Object, offset: i32, word: Word) -> bool {
        (word == Word::Null || self.counted(word).is_some()) && self.is_mutable(object, offset)
    }

    /// Gives new contents to every mutable strong field in the classes of `mask`, and returns their references.
    pub fn overwrite(&mut self, mask: u8) -> Vec<Word> {
        (0..8)
            .filter(|class| mask >> class & 1 == 1)
            .for_each(|class| self.overwritten[class] = self.now.time);
        let mut taken = Vec::new();
        for id in std::mem::take(&mut self.written) {
            let (mut cells, mut more) = (std::mem::take(&mut self.objects[id].cells), false);
            cells.retain(|&mut (offset, word)| {
                let object = &self.objects[id];
                let strong = self.is_strong_cell(object, offset, word);
                let hit = strong && mask >> class(object, offset) & 1 == 1;
                more |= strong && !hit;
                if hit {
                    self.count_field(id, word, -1);
                    taken.push(word);
                }
                !hit
            });
            (self.objects[id].cells, self.objects[id].listed) = (cells, more);
            self.written.extend(more.then_some(id));
        }
        taken
    }
}
