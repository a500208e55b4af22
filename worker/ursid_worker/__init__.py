"""The side that works: it runs steps, on threads of `ursid run` or as a Celery worker."""
