// Mazes carved with a union-find forest, then walked with a hand on the wall.
// sizes: check 2, full 2000
#include "runtime.h"

enum { Side = 20, Rooms = Side * Side, MaxWalls = 2 * Rooms };

@interface Region : NSObject {
@public
  Region *parent;
  long rank;
}
@end

@implementation Region
@end

static Region *find(Region *region) {
  if (!region->parent) return region;
  Region *root = find(region->parent);
  region->parent = root;
  return root;
}

static bool unite(Region *a, Region *b) {
  a = find(a);
  b = find(b);
  if (a == b) return false;
  if (a->rank < b->rank) {
    Region *lower = a;
    a = b;
    b = lower;
  }
  b->parent = a;
  if (a->rank == b->rank) a->rank++;
  return true;
}

@interface Room : NSObject {
@public
  bool open[4];
}
@property(nonatomic) long number;
@property(nonatomic) Region *region;
@end

@implementation Room
@end

@interface Wall : NSObject
@property(nonatomic) Room *near, *far;
@property(nonatomic) int direction;
@end

@implementation Wall
- (void)knockDown {
  self.near->open[self.direction] = true;
  self.far->open[self.direction + 2] = true;
}
@end

@interface Maze : NSObject {
  Room *rooms[Rooms];
  Wall *walls[MaxWalls];
  long wallCount;
}
@end

@implementation Maze
- (Room *)roomBeside:(Room *)room direction:(int)direction {
  static const long steps[] = {1, Side, -1, -Side};
  return rooms[room.number + steps[direction]];
}

- (void)addWallTo:(Room *)room direction:(int)direction {
  Wall *wall = [Wall new];
  wall.near = room;
  wall.far = [self roomBeside:room direction:direction];
  wall.direction = direction;
  walls[wallCount++] = wall;
}

- (instancetype)init {
  if (!(self = [super init])) return nil;
  for (long i = 0; i < Rooms; i++) {
    Room *room = [Room new];
    room.number = i;
    room.region = [Region new];
    rooms[i] = room;
  }
  for (long i = 0; i < Rooms; i++) {
    if (i % Side < Side - 1) [self addWallTo:rooms[i] direction:0];
    if (i / Side < Side - 1) [self addWallTo:rooms[i] direction:1];
  }
  return self;
}

- (void)carve:(unsigned long *)seed {
  while (wallCount > 0) {
    long pick = next_random(seed, wallCount);
    Wall *wall = walls[pick];
    walls[pick] = walls[--wallCount];
    walls[wallCount] = nil;
    if (unite(wall.near.region, wall.far.region)) [wall knockDown];
  }
}

- (long)stepsToExit {
  long steps = 0;
  int direction = 0;
  for (Room *room = rooms[0]; room != rooms[Rooms - 1]; steps++) {
    direction = (direction + 1) % 4;
    while (!room->open[direction]) direction = (direction + 3) % 4;
    room = [self roomBeside:room direction:direction];
  }
  return steps;
}
@end

int main(int argc, char **argv) {
  unsigned long seed = 3, checksum = 0;
  for (long i = size_argument(argc, argv); i > 0; i--) {
    @autoreleasepool {
      Maze *maze = [[Maze alloc] init];
      [maze carve:&seed];
      checksum = mix(checksum, [maze stepsToExit]);
    }
  }
  printf("%lu\n", checksum);
}
