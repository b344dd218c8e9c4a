#ifdef VERTEX
in vec3 in_position, in_normal, in_template;
in vec4 in_masks;
in vec2 in_lid;
uniform vec4 skin_extent;
out vec3 position, normal;
out vec4 masks, place;

void main() {
    position = in_position;
    normal = in_normal;
    masks = in_masks;
    place = vec4((in_template.xy - skin_extent.xy) / skin_extent.zw, in_lid);
    gl_Position = to_clip * vec4(in_position, 1.0);
}
#else
in vec3 position, normal;
in vec4 masks;  // lips, inside of the mouth, teeth, daylight
in vec4 place;  // skin picture's x and y, ring from the lid margin, 1 on the upper lid
uniform sampler2D skin;
uniform vec3 lip_colour, shirt_colour, margin_colour, shadow_colour;
uniform vec3 liner;   // darkness of the upper and the lower lash line, and its last ring
uniform vec2 crease;  // ring, darkness
uniform vec2 rim;     // how much paler the lower lid's wet edge is, and its last ring
uniform vec2 gloss;   // strength, sharpness
uniform float collar, occlusion;
out vec4 colour;

void main() {
    vec3 albedo = texture(skin, place.xy).rgb;
    float ring = place.z, upper = place.w;
    albedo *= mix(shadow_colour, vec3(1.0), 1.0 - upper * smoothstep(8.5, 4.0, ring));
    albedo *= 1.0 - upper * crease.y * smoothstep(0.8, 0.0, abs(ring - crease.x));
    albedo = mix(margin_colour, albedo, smoothstep(0.8, 1.8, ring));
    float last = mix(2.5, liner.z, upper);
    float line = smoothstep(last + 0.8, last - 0.8, ring) * smoothstep(0.6, 1.4, ring + 1.2 * upper);
    albedo *= 1.0 - line * mix(liner.y, liner.x, upper);
    albedo *= 1.0 + (1.0 - upper) * rim.x * smoothstep(rim.y + 0.6, rim.y - 0.6, ring);
    albedo = mix(albedo, lip_colour, masks.x);
    albedo = mix(albedo, vec3(0.06, 0.01, 0.01), masks.y);
    albedo = mix(albedo, vec3(0.8, 0.74, 0.62) * (0.9 + 0.1 * cos(0.8 * position.x)), masks.z);
    albedo = position.y > collar + 0.25 * (60.0 - position.z) ? shirt_colour : albedo;

    vec3 n = normalize(normal), to_viewer = normalize(viewer - position);
    float sun = sunlit(position + 0.8 * n), daylight = pow(masks.w, occlusion);
    vec3 sheen = key_colour * sun * highlight(n, to_viewer, key_direction, gloss.y)
        + fill_colour * daylight * highlight(n, to_viewer, fill_direction, gloss.y);
    sheen *= gloss.x * (1.0 - line) * (1.0 - masks.y);
    colour = vec4(develop(albedo * diffuse(n, sun, daylight) + sheen), 1.0);
}
#endif
