// Box layout of a view hierarchy, written with properties and overridden methods.
// sizes: check 6, full 6000
#include "runtime.h"

@interface View : NSObject
@property(nonatomic, strong) View *firstChild, *nextSibling;
@property(nonatomic, weak) View *parent;
@property(nonatomic) long x, y, width, height;
- (void)addChild:(View *)child;
- (void)layOut;
- (View *)viewAtX:(long)x y:(long)y;
@end

@implementation View
- (void)addChild:(View *)child {
  child.nextSibling = _firstChild;
  child.parent = self;
  _firstChild = child;
}
- (void)layOut {
}
- (View *)viewAtX:(long)x y:(long)y {
  if (x < 0 || y < 0 || x >= _width || y >= _height) return nil;
  for (View *child = _firstChild; child; child = child->_nextSibling) {
    View *found = [child viewAtX:x - child->_x y:y - child->_y];
    if (found) return found;
  }
  return self;
}
@end

@interface Stack : View
@property(nonatomic) bool across;
@end

@implementation Stack
- (void)layOut {
  long along = 0, thickest = 0;
  for (View *child = self.firstChild; child; child = child.nextSibling) {
    [child layOut];
    child.x = _across ? along : 0;
    child.y = _across ? 0 : along;
    along += _across ? child.width : child.height;
    long thickness = _across ? child.height : child.width;
    if (thickness > thickest) thickest = thickness;
  }
  self.width = _across ? along : thickest;
  self.height = _across ? thickest : along;
}
@end

static View *make_view(unsigned long *seed, int depth) {
  if (depth == 0) {
    View *label = [View new];
    label.width = 5 + next_random(seed, 40);
    label.height = 5 + next_random(seed, 10);
    return label;
  }
  Stack *stack = [Stack new];
  stack.across = depth % 2;
  for (long count = 2 + next_random(seed, 3); count > 0; count--) [stack addChild:make_view(seed, depth - 1)];
  return stack;
}

static long depth_of(View *view) { return view ? 1 + depth_of(view.parent) : 0; }

int main(int argc, char **argv) {
  unsigned long seed = 17, checksum = 0;
  for (long round = size_argument(argc, argv); round > 0; round--) {
    @autoreleasepool {
      View *window = make_view(&seed, 4);
      [window layOut];
      for (int click = 0; click < 30; click++) {
        long x = next_random(&seed, window.width), y = next_random(&seed, window.height);
        checksum = mix(checksum, depth_of([window viewAtX:x y:y]));
      }
    }
  }
  printf("%lu\n", checksum);
}
