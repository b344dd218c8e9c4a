"""The stored formats: profiles, bundles and their manifests, and the container of models."""
