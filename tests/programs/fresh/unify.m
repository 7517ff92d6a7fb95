// Type inference's core: unification of random terms, with an occurs check and a trail to undo it.
// sizes: check 60, full 60000
#include "runtime.h"

enum { Variables = 8 };

@interface Type : NSObject {
@public
  long constructor;  // 0 for a variable
  Type *binding, *argument, *result;
}
@end
@implementation Type
@end

@interface Trail : NSObject {
@public
  Type *variable;
  Trail *earlier;
}
@end
@implementation Trail
@end

static Trail *trail;

static Type *resolve(Type *type) {
  while (type->binding) type = type->binding;
  return type;
}

static bool occurs(Type *variable, Type *type) {
  type = resolve(type);
  if (type == variable) return true;
  return type->argument && (occurs(variable, type->argument) || occurs(variable, type->result));
}

static bool assign(Type *variable, Type *type) {
  if (occurs(variable, type)) return false;
  Trail *entry = [Trail new];
  entry->variable = variable;
  entry->earlier = trail;
  trail = entry;
  variable->binding = type;
  return true;
}

bool unify(Type *a, Type *b) {
  a = resolve(a);
  b = resolve(b);
  if (a == b) return true;
  if (a->constructor == 0) return assign(a, b);
  if (b->constructor == 0) return assign(b, a);
  if (a->constructor != b->constructor) return false;
  return !a->argument || (unify(a->argument, b->argument) && unify(a->result, b->result));
}

static void undo(void) {
  for (; trail; trail = trail->earlier) trail->variable->binding = nil;
}

static long size_of(Type *type) {
  type = resolve(type);
  return type->argument ? size_of(type->argument) + size_of(type->result) + 1 : 1;
}

static Type *random_type(unsigned long *seed, Type *__strong *variables, int depth) {
  long choice = next_random(seed, 10);
  if (choice < 2 || (depth == 0 && choice < 8)) return variables[next_random(seed, Variables)];
  Type *type = [Type new];
  type->constructor = depth == 0 ? 1 : 2;
  if (depth > 0) {
    type->argument = random_type(seed, variables, depth - 1);
    type->result = random_type(seed, variables, depth - 1);
  }
  return type;
}

int main(int argc, char **argv) {
  unsigned long seed = 23, checksum = 0;
  for (long round = size_argument(argc, argv); round > 0; round--) {
    @autoreleasepool {
      Type *variables[Variables];
      for (int i = 0; i < Variables; i++) variables[i] = [Type new];
      Type *wanted = random_type(&seed, variables, 3);
      for (int candidate = 0; candidate < 4; candidate++) {
        Type *offered = random_type(&seed, variables, 2);
        checksum = mix(checksum, unify(wanted, offered) ? size_of(wanted) : 0);
        undo();
      }
    }
  }
  printf("%lu\n", checksum);
}
