// A logic circuit, simulated event by event through a sorted agenda.
// sizes: check 20, full 20000
#include "runtime.h"

enum { Inputs = 8, Gates = 60, Wires = Inputs + Gates };

@class Gate;

@interface Tap : NSObject {
@public
  Gate *gate;
  Tap *next;
}
@end

@interface Wire : NSObject {
@public
  bool level;
  Tap *taps;
}
@end

@interface Gate : NSObject {
@public
  long table, delay;
  Wire *__unsafe_unretained a, *__unsafe_unretained b;
  Wire *output;
}
@end

@interface Event : NSObject {
@public
  long time;
  bool level;
  Wire *wire;
  Event *later;
}
@end

@implementation Tap
@end
@implementation Wire
@end
@implementation Gate
@end
@implementation Event
@end

static Event *agenda;

static void schedule(Wire *wire, bool level, long time) {
  Event *event = [Event new];
  event->wire = wire;
  event->level = level;
  event->time = time;
  Event *before = nil, *after = agenda;
  while (after && after->time <= time) {
    before = after;
    after = after->later;
  }
  event->later = after;
  if (before)
    before->later = event;
  else
    agenda = event;
}

static bool output_of(Gate *gate) { return gate->table >> (2 * gate->a->level + gate->b->level) & 1; }

long settle(void) {
  long changes = 0;
  while (agenda) {
    Event *event = agenda;
    agenda = event->later;
    Wire *wire = event->wire;
    if (wire->level == event->level) continue;
    wire->level = event->level;
    changes++;
    for (Tap *tap = wire->taps; tap; tap = tap->next)
      schedule(tap->gate->output, output_of(tap->gate), event->time + tap->gate->delay);
  }
  return changes;
}

static void attach(Wire *wire, Gate *gate) {
  Tap *tap = [Tap new];
  tap->gate = gate;
  tap->next = wire->taps;
  wire->taps = tap;
}

int main(int argc, char **argv) {
  unsigned long seed = 29, checksum = 0;
  Wire *wires[Wires];
  for (long i = 0; i < Wires; i++) {
    wires[i] = [Wire new];
    if (i < Inputs) continue;
    Gate *gate = [Gate new];
    gate->table = 6 + 2 * next_random(&seed, 5);
    gate->delay = 1 + next_random(&seed, 4);
    gate->output = wires[i];
    long a = next_random(&seed, i), b = next_random(&seed, i);
    gate->a = wires[a];
    gate->b = wires[b];
    attach(wires[a], gate);
    attach(wires[b], gate);
  }
  for (long round = size_argument(argc, argv); round > 0; round--) {
    @autoreleasepool {
      for (long i = 0; i < Inputs; i++) schedule(wires[i], next_random(&seed, 2), 0);
      checksum = mix(checksum, settle());
    }
  }
  printf("%lu\n", checksum);
}
