import keras
import pytest
import tensorflow as tf

from maskrecords import UsageError, input_fn

OPTIONS = {"batch_size": 8, "targets": "label", "as_supervised": True}


@pytest.fixture
def model():
    layers = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input((20, 20, 3)), *layers])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def test_the_length_is_known_on_a_device_too(clips):
    for options in ({}, {"training": True, "epoch": "new"}):
        batches = input_fn(clips.out, "all", device="/cpu:0", **OPTIONS, **options)
        assert len(batches) == sum(1 for _ in batches) == 3
    endless = input_fn(clips.out, "all", device="/cpu:0", training=True, **OPTIONS)
    assert endless.cardinality() == tf.data.INFINITE_CARDINALITY


@pytest.mark.slow
@pytest.mark.parametrize("device", [None, "/cpu:0"])
def test_a_fit_that_would_never_end_fails_at_once_and_its_advice_works(clips, model, device):
    endless = input_fn(clips.out, "all", training=True, device=device, **OPTIONS)
    # This ends the call if Keras has moved what the refusal relies on.
    stop = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_: pytest.fail("It began."))
    with pytest.raises(UsageError, match=r'epoch="new" to input_fn, or steps_per_epoch=3 to fit'):
        model.fit(endless, callbacks=[stop], verbose=0)

    model.fit(endless, steps_per_epoch=5, epochs=2, verbose=0)
    assert model.optimizer.iterations.numpy() == 10
    epochs = input_fn(clips.out, "all", training=True, epoch="new", device=device, **OPTIONS)
    model.fit(epochs, epochs=2, verbose=0)
    assert model.optimizer.iterations.numpy() == 16


@pytest.mark.slow
def test_that_refusal_names_as_supervised_only_if_it_is_missing(clips, model):
    for is_supervised in (False, True):
        options = OPTIONS | {"as_supervised": is_supervised}
        with pytest.raises(UsageError) as refused:
            model.fit(input_fn(clips.out, "all", training=True, **options), verbose=0)
        assert ("as_supervised=True" in str(refused.value)) != is_supervised


def test_a_gpu_that_is_not_there_is_named(clips, caplog):
    input_fn(clips.out, "all", device="/GPU:0", **OPTIONS)
    assert ("no GPU was found" in caplog.text) != bool(tf.config.list_logical_devices("GPU"))
