import pytest
import torch

from trainables.backbones.products import OneDnnProduct


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch has no oneDNN here")
@pytest.mark.parametrize("stack", [(), (3,)])
@pytest.mark.parametrize("shape", [(70, 9, 5), (5, 9, 70), (1, 40, 1)])
@pytest.mark.parametrize("transposed", [False, True])
def test_onednn_gives_the_plain_product_and_its_gradients(stack, shape, transposed):
    torch.manual_seed(0)
    rows, inner, columns = shape
    left = torch.randn(*stack, rows, inner, requires_grad=True)
    right = torch.randn(*stack, columns, inner).mT
    right = (right if transposed else right.contiguous()).requires_grad_()
    slopes = torch.randn(*stack, rows, columns)
    found = [
        (result, *torch.autograd.grad(result, (left, right), slopes))
        for result in (OneDnnProduct.apply(left, right), left @ right)
    ]
    torch.testing.assert_close(*found)
