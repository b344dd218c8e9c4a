#ifdef VERTEX
in vec3 in_position;
in vec4 in_colour;
out vec4 shaded;

void main() {
    vec3 normal = normalize(in_position - vec3(0.0, 0.0, 70.0));
    shaded = vec4(develop(in_colour.rgb * diffuse(normal, 0.8, 0.9)), in_colour.a);
    gl_Position = to_clip * vec4(in_position, 1.0);
}
#else
in vec4 shaded;
out vec4 colour;

void main() {
    colour = shaded;
}
#endif
