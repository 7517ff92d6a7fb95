// A ray tracer over a scene graph of groups, spheres and a floor, with shadows and mirrors.
// sizes: check 20, full 600
#include "runtime.h"

typedef struct {
  double x, y, z;
} Vector;

static Vector along(Vector a, Vector b, double t) { return (Vector){a.x + b.x * t, a.y + b.y * t, a.z + b.z * t}; }
static double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vector unit(Vector a) { return along((Vector){0, 0, 0}, a, 1 / __builtin_elementwise_sqrt(dot(a, a))); }

@interface Material : NSObject
@property(nonatomic) double brightness, mirror;
@end

@implementation Material
+ (instancetype)withBrightness:(double)brightness mirror:(double)mirror {
  Material *material = [self new];
  material.brightness = brightness;
  material.mirror = mirror;
  return material;
}
@end

@interface Ray : NSObject {
@public
  Vector origin, direction;
}
@end

@implementation Ray
@end

@interface Hit : NSObject {
@public
  double distance;
  Vector normal;
}
@property(nonatomic) Material *material;
@end

@implementation Hit
@end

static Ray *make_ray(Vector origin, Vector direction) {
  Ray *ray = [Ray new];
  ray->origin = origin;
  ray->direction = unit(direction);
  return ray;
}

static Hit *make_hit(double distance, Vector normal, Material *material) {
  Hit *hit = [Hit new];
  hit->distance = distance;
  hit->normal = normal;
  hit.material = material;
  return hit;
}

static Hit *nearer(Hit *a, Hit *b) { return !a || (b && b->distance < a->distance) ? b : a; }

@interface Shape : NSObject
@property(nonatomic) Shape *sibling;
@property(nonatomic) Material *material;
@end

@implementation Shape
- (Hit *)intersect:(Ray *)ray { return nil; }
@end

@interface Floor : Shape
@end

@implementation Floor
- (Hit *)intersect:(Ray *)ray {
  if (ray->direction.y > -1e-6) return nil;
  return make_hit((-2 - ray->origin.y) / ray->direction.y, (Vector){0, 1, 0}, self.material);
}
@end

@interface Sphere : Shape {
@public
  Vector centre;
  double radius;
}
@end

@implementation Sphere
- (Hit *)intersect:(Ray *)ray {
  Vector offset = along(ray->origin, centre, -1);
  double half = dot(offset, ray->direction), square = half * half - dot(offset, offset) + radius * radius;
  if (square < 0) return nil;
  double distance = -half - __builtin_elementwise_sqrt(square);
  if (distance < 1e-6) return nil;
  return make_hit(distance, unit(along(offset, ray->direction, distance)), self.material);
}
@end

@interface Group : Shape
@property(nonatomic) Shape *first;
@end

@implementation Group
- (void)add:(Shape *)shape {
  shape.sibling = self.first;
  self.first = shape;
}

- (Hit *)intersect:(Ray *)ray {
  Hit *best = nil;
  for (Shape *shape = self.first; shape; shape = shape.sibling) best = nearer(best, [shape intersect:ray]);
  return best;
}
@end

static Shape *cluster(Vector centre, double radius, int depth, Material *material, Material *other) {
  Sphere *sphere = [Sphere new];
  sphere->centre = centre;
  sphere->radius = radius;
  sphere.material = material;
  if (depth == 0) return sphere;
  Group *group = [Group new];
  [group add:sphere];
  Vector arms[] = {{1, 0.3, 0}, {-1, 0.3, 0}, {0, 0.8, -0.7}};
  for (int i = 0; i < 3; i++)
    [group add:cluster(along(centre, arms[i], radius * 1.5), radius / 2, depth - 1, other, material)];
  return group;
}

static double trace(Shape *scene, Ray *ray, int bounces) {
  Hit *hit = [scene intersect:ray];
  if (!hit) return 0.1;
  Vector point = along(along(ray->origin, ray->direction, hit->distance), hit->normal, 1e-4);
  Ray *shadow = make_ray(point, (Vector){1, 2, -1});
  Material *material = hit.material;
  double facing = dot(hit->normal, shadow->direction);
  double light = facing > 0 && ![scene intersect:shadow] ? facing * material.brightness : 0;
  if (bounces == 0 || material.mirror == 0) return light;
  Vector bounced = along(ray->direction, hit->normal, -2 * dot(ray->direction, hit->normal));
  return light + material.mirror * trace(scene, make_ray(point, bounced), bounces - 1);
}

int main(int argc, char **argv) {
  long size = size_argument(argc, argv);
  unsigned long checksum = 0;
  @autoreleasepool {
    Material *chalk = [Material withBrightness:0.9 mirror:0], *steel = [Material withBrightness:0.4 mirror:0.6];
    Group *scene = [Group new];
    Floor *floor = [Floor new];
    floor.material = chalk;
    [scene add:floor];
    [scene add:cluster((Vector){0, -0.5, 5}, 1.2, 2, steel, chalk)];
    for (long y = 0; y < size; y++) {
      @autoreleasepool {
        for (long x = 0; x < size; x++) {
          Ray *ray = make_ray((Vector){0, 0, 0}, (Vector){(x + 0.5) / size - 0.5, 0.5 - (y + 0.5) / size, 0.8});
          checksum = mix(checksum, (long)(trace(scene, ray, 3) * 255));
        }
      }
    }
  }
  printf("%lu\n", checksum);
}
