#ifdef VERTEX
in vec3 in_position, in_gaps;
out vec3 position, gaps;

void main() {
    position = in_position;
    gaps = in_gaps;
    gl_Position = to_clip * vec4(in_position, 1.0);
}
#else
// Traces a schematic eye: a 7.8 mm cornea whose apex is 13.3 mm from the centre of rotation,
// and an iris 3.6 mm behind that apex, seen through the cornea's refraction.
in vec3 position;
in vec3 gaps;  // millimetres from the upper lid, the lower lid and the inner corner
uniform sampler2D iris, room;
uniform vec3 centre, axis, sclera_colour, margin_colour;
uniform float eye_scale, iris_radius, pupil_radius, caruncle_mm, corner_shade, caustic, reflection, glint;
uniform vec2 lid_shadow;  // darkness, reach
out vec4 colour;

// Where a ray meets a sphere or, if it misses, passes closest.
vec3 meet(vec3 start, vec3 ray, vec3 middle, float radius) {
    float along = dot(middle - start, ray);
    vec3 closest = start + along * ray;
    return closest - ray * sqrt(max(radius * radius - dot(closest - middle, closest - middle), 0.0));
}

void main() {
    vec3 ray = normalize(position - viewer), start = (position - centre) / eye_scale;
    vec3 on_ball = meet(start, ray, vec3(0.0), 12.1);
    vec3 on_cornea = meet(start, ray, 5.5 * axis, 7.8);
    vec3 cornea_normal = normalize(on_cornea - 5.5 * axis);
    float off_axis = length(on_cornea - dot(on_cornea, axis) * axis);
    float clear = smoothstep(iris_radius + 0.4, iris_radius - 0.4, off_axis)
        * step(8.0, dot(on_cornea, axis));

    vec3 bent = refract(ray, cornea_normal, 1.0 / 1.376);
    vec3 on_iris = on_cornea + bent * (9.7 - dot(on_cornea, axis)) / dot(bent, axis) - 9.7 * axis;
    float radius = length(on_iris);
    vec2 unrolled = vec2(
        atan(on_iris.y, on_iris.x) / 6.2832 + 0.5,
        clamp((radius - pupil_radius) / (0.92 * iris_radius - pupil_radius), 0.04, 0.96));
    vec3 inside = textureLod(iris, unrolled, 0.0).rgb;
    inside *= 1.0 + caustic * on_iris.y;  // The cornea gathers light from above on its lower half.
    inside = mix(vec3(0.004), inside, smoothstep(pupil_radius - 0.25, pupil_radius + 0.25, radius));

    vec3 ball_normal = normalize(on_ball);
    vec3 white = sclera_colour * mix(vec3(0.92, 0.68, 0.64), vec3(1.0),
        smoothstep(0.0, 0.75, dot(ball_normal, axis)));
    float flesh = smoothstep(caruncle_mm + 0.9, caruncle_mm - 0.9, gaps.z);
    vec3 albedo = mix(mix(white, inside, clear), margin_colour * vec3(0.95, 0.7, 0.7), flesh);

    float open = (1.0 - lid_shadow.x * exp(-gaps.x / lid_shadow.y)) * (1.0 - 0.3 * exp(-gaps.y / 0.5));
    open *= 1.0 - corner_shade * smoothstep(7.0, 1.0, gaps.x + gaps.y) * (1.0 - clear);
    float sun = sunlit(position - 0.8 * ray);
    vec3 lit_normal = normalize(mix(ball_normal + vec3(0.0, 0.0, -0.6), axis, clear));
    vec3 wet = normalize(mix(ball_normal, cornea_normal, clear));
    vec3 mirrored = textureLod(room, 0.5 + 0.45 * reflect(ray, wet).xy, 0.0).bgr;
    vec3 shine = reflection * mirrored * mirrored * mirrored * (sky_colour + fill_colour)
        + key_colour * sun * highlight(wet, -ray, key_direction, glint) * 1.5
        + fill_colour * highlight(wet, -ray, fill_direction, glint) * 1.5;
    shine *= mix(0.3, 1.0, clear) * smoothstep(0.3, 2.0, gaps.x);
    colour = vec4(develop(open * (albedo * diffuse(lit_normal, sun, 0.75) + shine)), 1.0);
}
#endif
