#ifdef VERTEX
in vec3 in_position;

void main() {
    gl_Position = to_shadow * vec4(in_position, 1.0);
}
#else
void main() {}
#endif
