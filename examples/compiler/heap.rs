//! The counting runtime. An object is a cell of six words: its count, its header and four fields.
//!
//! The cells lie in one array, so the runtime can check every address that compiled code gives it.

use std::cell::{Cell, RefCell};

pub const MAX_FIELDS: usize = 4;
/// The byte offsets of the header and of the first field.
pub const HEADER: i32 = 8;
pub const FIELDS: i32 = 16;
const CELLS: usize = 1 << 20;

/// The header has the constructor's tag in its low 32 bits, and above them a bit for each field that is an object.
pub fn header(tag: usize, objects: impl Iterator<Item = bool>) -> i64 {
    objects.enumerate().fold(tag as i64, |header, (index, object)| header | i64::from(object) << (32 + index))
}

/// What a program did to the heap.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Calls of `retain` and `release`.
    pub operations: u64,
    /// Objects that are alive.
    pub live: u64,
    /// Operations on a dead object.
    pub faults: u64,
}

#[derive(Clone, Default)]
#[repr(C)]
struct Object {
    count: Cell<u64>,
    header: Cell<u64>,
    fields: [Cell<u64>; MAX_FIELDS],
}

struct Heap {
    cells: Vec<Object>,
    free: Vec<u64>,
    dying: Vec<u64>,
    usage: Usage,
}

thread_local! {
    static HEAP: RefCell<Heap> = RefCell::new(Heap::new());
}

impl Heap {
    fn new() -> Self {
        let cells = vec![Object::default(); CELLS];
        let free =
            cells.iter().rev().map(|cell| std::ptr::from_ref(cell).expose_provenance() as u64).collect();
        Self { cells, free, dying: Vec::new(), usage: Usage::default() }
    }

    fn cell(&self, address: u64) -> Option<&Object> {
        self.cells.get((address as usize).wrapping_sub(self.cells.as_ptr().addr()) / size_of::<Object>())
    }

    /// Changes the count of an object or null, and returns whether that was its last reference.
    fn count(&mut self, address: u64, change: i64) -> bool {
        let Some(object) = self.cell(address).filter(|object| object.count.get() > 0) else {
            self.usage.faults += u64::from(address != 0);
            return false;
        };
        object.count.update(|count| count.wrapping_add_signed(change));
        object.count.get() == 0
    }

    /// Frees an object, and in a loop all that only it kept alive.
    fn free(&mut self, address: u64) {
        self.dying.push(address);
        while let Some(address) = self.dying.pop() {
            let Some(object) = self.cell(address) else { continue };
            // Cleared, so that a read after free changes the program's result.
            let (header, fields) = (object.header.take(), object.fields.each_ref().map(Cell::take));
            for (index, field) in fields.into_iter().enumerate() {
                if header >> (32 + index) & 1 == 1 && self.count(field, -1) {
                    self.dying.push(field);
                }
            }
            self.free.push(address);
            self.usage.live -= 1;
        }
    }
}

pub extern "C" fn allocate(header: u64) -> u64 {
    HEAP.with_borrow_mut(|heap| {
        let Some((address, object)) =
            heap.free.pop().and_then(|address| Some((address, heap.cell(address)?)))
        else {
            eprintln!("error: the program has more than {CELLS} objects alive");
            std::process::exit(1);
        };
        object.count.set(1);
        object.header.set(header);
        heap.usage.live += 1;
        address
    })
}

pub extern "C" fn retain(address: u64) {
    HEAP.with_borrow_mut(|heap| {
        heap.usage.operations += 1;
        heap.count(address, 1);
    });
}

pub extern "C" fn release(address: u64) {
    HEAP.with_borrow_mut(|heap| {
        heap.usage.operations += 1;
        if heap.count(address, -1) {
            heap.free(address);
        }
    });
}

/// What this thread has done so far.
pub fn usage() -> Usage {
    HEAP.with_borrow(|heap| heap.usage)
}
