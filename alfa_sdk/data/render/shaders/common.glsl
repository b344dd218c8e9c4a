#version 330
// Shared by every stage. Positions and directions are in head axes, in millimetres.
uniform mat4 to_clip;
uniform mat4 to_shadow;
uniform vec3 viewer;
uniform vec3 key_direction, key_colour, fill_direction, fill_colour, sky_colour, ground_colour;
uniform float softness;
uniform sampler2DShadow shadow_map;

// The share of the key light that reaches a point.
float sunlit(vec3 point) {
    vec3 at = (to_shadow * vec4(point, 1.0)).xyz * 0.5 + 0.5;
    at.z -= 0.003 + 1.2 * softness;
    vec2 spread = softness * vec2(1.0, 0.4);
    return 0.25 * (texture(shadow_map, at + vec3(spread, 0.0))
        + texture(shadow_map, at - vec3(spread, 0.0))
        + texture(shadow_map, at + vec3(-spread.y, spread.x, 0.0))
        + texture(shadow_map, at + vec3(spread.y, -spread.x, 0.0)));
}

// Light wraps round skin, and red furthest, because it scatters beneath the surface.
vec3 diffuse(vec3 normal, float sun, float daylight) {
    const vec3 wrap = vec3(0.3, 0.18, 0.15);
    vec3 key = max(dot(normal, key_direction) + wrap, 0.0) / (1.0 + wrap);
    vec3 fill = max(dot(normal, fill_direction) + wrap, 0.0) / (1.0 + wrap);
    vec3 ambient = mix(sky_colour, ground_colour, 0.5 + 0.5 * normal.y);
    return key_colour * key * mix(vec3(0.12, 0.05, 0.04), vec3(1.0), sun)
        + (fill_colour * fill + ambient) * daylight;
}

float highlight(vec3 normal, vec3 to_viewer, vec3 light, float sharpness) {
    return pow(max(dot(normal, normalize(to_viewer + light)), 0.0), sharpness);
}

// Linear RGB to what a camera stores, in OpenCV's channel order.
vec3 develop(vec3 light) {
    light = max(light, 0.0);
    return pow(light * inversesqrt(1.0 + 0.6 * light * light), vec3(1.0 / 2.2)).bgr;
}
